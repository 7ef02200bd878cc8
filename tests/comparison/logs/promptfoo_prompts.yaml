prompts: ["Fix {{bug}}.", "Please fix {{bug}}."]
providers: [echo]
tests:
  - { description: same, vars: { bug: leak }, assert: [{ type: contains, value: Fix }] }
  - { description: same, vars: { bug: wrap }, assert: [{ type: contains, value: Fix }] }
  - { description: same, vars: { bug: wrap }, assert: [{ type: contains, value: wrap }] }
