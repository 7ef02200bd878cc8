from threading import Event

import pytest

from evallock.errors import Cancelled
from evallock.prompts import TemplateProblem, limits, render_prompt, template_problems
from tests.support import FILES

TEMPLATE = "harness/prompt.tmpl"


@pytest.fixture
def modelled(project):
    return project.write({"evallock.toml": '[model]\nprovider = "command"\ncommand = "cat"\n'})


def rendered(folder):
    project = folder.load()
    return render_prompt(project, project.case("wrap"))


def test_the_template_is_filled_in_without_a_model_too(project):
    done = project.evallock("render", "wrap")
    assert (FILES["tasks/wrap.md"] in done.stdout, done.stderr) == (True, "")
    done = project.write({TEMPLATE: "Fix {task}.\n"}).evallock("render", "wrap")
    assert "Fix {task}." in done.stdout and "Nothing was filled in" in done.stderr


def test_the_model_gets_the_bytes_that_were_hashed(modelled):
    template = "\ufeff{{ task }}{{ sources[1].path }}\r\n{{ visible.text }}\r\n"
    modelled.write({TEMPLATE: template, "tasks/wrap.md": "\ufeff{{ 1 }} <é>\r\n"})
    prompt = rendered(modelled)
    assert prompt.user == f"{{{{ 1 }}}} <é>\nsrc/wrap.cpp\n{FILES['tests/visible.cpp']}\n"
    assert prompt.system == FILES["harness/system.txt"]


@pytest.mark.parametrize(
    "expression",
    [
        "{{ hidden }}",
        "{{ visible.txet }}",
        "{{ task.__class__.__mro__ }}",
        "{% include 'oracles/hidden.cpp' %}",
        "{{ sources | random }}",
        "{{ 1 / 0 }}",
    ],
)
def test_a_template_that_cannot_be_rendered_names_its_line(modelled, expression):
    with pytest.raises(TemplateProblem) as raised:
        rendered(modelled.write({TEMPLATE: f"First.\n{expression}\n"}))
    assert (raised.value.path, raised.value.line) == (TEMPLATE, 2)


def test_checking_a_template_evaluates_nothing(modelled):
    assert template_problems(modelled.write({TEMPLATE: "{{ 9 ** 9 ** 9 }}"}).load()) == []


def repeated(step):
    return (
        "{% set n = namespace(s=9) %}{% for i in range(99) %}{% set n.s = "
        + step
        + " %}{% endfor %}"
    )


@pytest.mark.parametrize(
    "endless",
    [
        "{% for i in range(99999) %}{% for j in range(99999) %}{% endfor %}{% endfor %}",
        "{% set s = 'x' * 9999 %}{% for a in s %}{% for b in s if 0 %}{% endfor %}{% endfor %}",
        "{% macro f(n) %}{{ n and f(n - 1) ~ f(n - 1) or '' }}{% endmacro %}{{ f(60) }}",
        repeated("n.s ~ n.s"),
        repeated("[n.s, n.s]"),
        repeated("n.s * n.s"),
        "{{ 9 ** (9 ** 9) }}",
        "{{ 'x' * 10 ** 12 }}",
        "{{ 'x' | center(1000000000000) }}",
        "{{ 'x'.ljust(10 ** 12) }}",
        "{{ '%999999999999d' % 1 }}",
        "{{ '{:>999999999999}'.format(1) }}",
        "{{ ('x' * 10 ** 6) | replace('x', 'y' * 10 ** 6) }}",
        "{{ ('x' * 10 ** 6).join('y' * 10 ** 6) }}",
        "{{ ('x\\n' * 10 ** 6) | indent(10 ** 6) }}",
    ],
)
def test_an_endless_or_exploding_template_is_refused_on_its_line(modelled, monkeypatch, endless):
    monkeypatch.setattr(limits, "MAX_STEPS", 200_000)
    modelled.write({TEMPLATE: f"First.\n{endless}\n"})
    assert template_problems(modelled.load()) == []
    with pytest.raises(TemplateProblem, match=r"prompt\.tmpl:2: .*(the limit of|too large)"):
        rendered(modelled)


def test_a_busy_template_is_within_the_limit(modelled):
    template = (
        "{% for s in sources if 'src' in s.path %}{% for line in s.text.splitlines() %}"
        "{{ '%5d' % loop.index }}/{{ loop.length }} {{ line | trim | replace('x', 'y') }}\n"
        "{% endfor %}{% endfor %}{{ sources | map(attribute='path') | join(', ') }}"
    )
    modelled.write({TEMPLATE: template, "src/wrap.cpp": "  int x;\n" * 20_000})
    assert rendered(modelled).user.endswith("20000/20000 int y;\ninclude/wrap.hpp, src/wrap.cpp")


def test_rendering_can_be_cancelled(modelled):
    project, cancel = modelled.load(), Event()
    cancel.set()
    with pytest.raises(Cancelled):
        render_prompt(project, project.case("wrap"), cancel=cancel)


@pytest.mark.parametrize("path", ["src/wrap.cpp", "tasks/wrap.md", "tests/visible.cpp"])
def test_a_file_that_a_prompt_cannot_quote_fails_the_check(project, path):
    project.write({path: b"// Fine.\n// d\xe9j\xe0 vu\n"}).lock()
    assert project.findings() == []
    project.write({"evallock.toml": '[models.a]\nprovider = "command"\ncommand = "cat"\n'}).lock()
    assert [(x["code"], x["path"], x["line"]) for x in project.findings()] == [
        ("bad-file", path, 2)
    ]
