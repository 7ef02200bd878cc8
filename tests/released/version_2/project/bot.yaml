owner: evaluation
prompts:
  system: |
    You are a thorough C engineer.
    Answer with one unified diff.
sampling:
  top_p: 0.9
  stop: [END]
