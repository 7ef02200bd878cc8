# This repository guards itself with the code in its working tree. `make hooks` turns this on.
default_install_hook_types: [pre-commit, pre-merge-commit]
repos:
  - repo: local
    hooks:
      - id: evallock-check
        name: evallock check
        entry: .venv/bin/evallock-hook check
        language: system
        always_run: true
        pass_filenames: false
