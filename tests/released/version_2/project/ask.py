RETRIES = 3
TEMPLATE = """{{ task }}
You may change these files:
{% for source in sources %}
{{ source.path }}
```cpp
{{ source.text }}```
{% endfor %}
{%- for test in visible %}
This test must pass, and you may not change it:

{{ test.path }}
```cpp
{{ test.text }}```
{% endfor %}
"""
