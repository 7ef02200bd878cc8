"""A SCRIPTED stand-in for a model, so that a replay can be shown without a key. No model runs.

It answers each case with one of that case's canaries: the reference fix while the prompt has the
phrase on its command line, and a wrong patch when the phrase is gone.

    [model]
    provider = "command"
    name = "scripted-not-a-model"
    command = ["python", "demo/scripted_model.py", "for every valid input"]
"""

import json
import sys
from pathlib import Path

LABEL = "SCRIPTED REPLY: this is a canary of the case, and no model wrote it."


def canary_for(prompt: str, careful: bool) -> Path:
    for file in sorted(Path("golden").glob("*.json")):
        case = json.loads(file.read_bytes())
        if "sources" in case and Path(case["prompt"]).read_text("utf-8").strip() in prompt:
            wanted = "PASS" if careful else "OVERFIT"
            # A case with no canary of that kind gets its reference fix.
            ranked = sorted(
                case["canaries"], key=lambda c: (c["expect"] != wanted, c["expect"] != "PASS")
            )
            return Path(ranked[0]["patch"])
    raise SystemExit("The prompt has the task of no case in golden/.")


def main() -> None:
    [phrase] = sys.argv[1:]
    prompt = sys.stdin.buffer.read().decode()
    patch = canary_for(prompt, careful=phrase in prompt).read_text("utf-8")
    sys.stdout.buffer.write(f"{LABEL}\n\n```diff\n{patch}```\n".encode())


if __name__ == "__main__":
    main()
