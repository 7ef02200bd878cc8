# No hook filters by file name: pre-commit would skip it when a file is only deleted or moved.
# Those that build are verbose: pre-commit would hide that they were skipped.
- id: evallock-check
  name: evallock check
  description: Block a commit whose prompts, cases, tests or settings differ from the lock.
  entry: evallock-hook check
  language: python
  always_run: true
  pass_filenames: false
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: "3.2.0"
- id: evallock-audit
  name: evallock audit
  description: Block a commit after which a canary of a touched case gets another verdict.
  entry: evallock-hook audit
  verbose: true
  language: python
  always_run: true
  pass_filenames: false
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: "3.2.0"
- id: evallock-grade
  name: evallock grade
  description: Block a staged patch that does not pass, or a canary that gets another verdict.
  entry: evallock-hook grade
  verbose: true
  language: python
  always_run: true
  pass_filenames: false
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: "3.2.0"
