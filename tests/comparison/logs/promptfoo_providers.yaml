prompts: ["Fix {{bug}}."]
providers:
  - { id: file://promptfoo_provider.js, label: old, config: { answers: { wrap: yyy, leak: yyn } } }
  - { id: file://promptfoo_provider.js, label: new, config: { answers: { wrap: ynn, leak: y!n } } }
defaultTest: { assert: [{ type: equals, value: right }] }
tests:
  - { description: wrap, vars: { bug: wrap } }
  - { vars: { bug: leak } }
