prompts: ["Fix it."]
providers: [echo]
# Nothing listens there.
defaultTest:
  options:
    provider: { id: "openai:chat:judge", config: { apiBaseUrl: "http://127.0.0.1:1/v1", apiKey: none, maxRetries: 0 } }
tests:
  - { description: passes, assert: [{ type: contains, value: Fix }] }
  - { description: fails, assert: [{ type: equals, value: "API error" }] }
  - { description: rubric, assert: [{ type: llm-rubric, value: right }] }
  - { description: facts, assert: [{ type: factuality, value: right }] }
  - { description: negated, assert: [{ type: not-model-graded-closedqa, value: wrong }] }
  - { description: half, threshold: 0.5, assert: [{ type: factuality, value: right }, { type: contains, value: Fix }] }
