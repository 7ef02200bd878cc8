"""A tour of evallock in a scratch copy of this repository's example project.

Each step runs the real command, and the tour stops if one ends otherwise than it says.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from spans import write_history

from evallock.project import open_project
from evallock.strengthen.store import stored_proposal

CHECKOUT = Path(__file__).resolve().parent.parent
PROJECT = ("evallock.toml", "harness", "golden", "examples", "oracles", "demo")
# The other cases need Valgrind, GoogleTest or more time.
CASES = ("ring-queue", "percent-done", "unlink-track")
PHRASE = "for every valid input"
SCRIPTED_MODEL = f"""
[model]
provider = "command"
name = "scripted-not-a-model"
command = ["python", "demo/scripted_model.py", "{PHRASE}"]
"""
REFERENCE_MIDPOINT = "static_cast<int>(low + (static_cast<long long>(high) - low) / 2)"
# The first is wrong for two odd numbers of which one is negative.
MIDPOINTS = (
    "(low >> 1) + (high >> 1) + (low % 2 == 1 && high % 2 == 1)",
    "(low & high) + ((low ^ high) >> 1)",
)


def heading(text):
    print(f"\n\x1b[1m{text}\x1b[0m\n" if sys.stdout.isatty() else f"\n== {text}\n", flush=True)


def show(command, expected_status):
    print(f"$ {command}", flush=True)
    status = subprocess.run(shlex.split(command), stderr=subprocess.STDOUT).returncode
    if status != expected_status:
        sys.exit(f"The tour expected exit status {expected_status}, and got {status}.")


def set_up():
    for name in PROJECT:
        copy = shutil.copytree if (CHECKOUT / name).is_dir() else shutil.copy
        copy(CHECKOUT / name, name)
    for case in Path("golden").glob("*.json"):
        if case.stem not in CASES:
            case.unlink()
    with open("evallock.toml", "a") as settings:
        settings.write(SCRIPTED_MODEL)
    for command in ("evallock lock", "git init -b main", "git add .", "git commit -m Lock"):
        subprocess.run(command.split(), check=True, capture_output=True)
    hook = Path(".git/hooks/pre-commit")
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\nexec evallock-hook check\n")
    hook.chmod(0o755)


def weak_oracle():
    Path("../starter").mkdir()
    with chdir("../starter"):
        subprocess.run(["evallock", "init"], check=True, capture_output=True)
        fix = Path("oracles/midpoint/reference.diff").read_text()
        replies = (fix.replace(REFERENCE_MIDPOINT, each) for each in MIDPOINTS)
        lines = (json.dumps({"task_id": "midpoint", "completion": reply}) for reply in replies)
        Path("replies.jsonl").write_text("\n".join(lines))

        heading("7. In another project, two SCRIPTED replies pass, although the first is wrong.")
        show("evallock grade replies.jsonl", 0)

        heading("8. Strengthening finds an input on which it differs from the reference fix.")
        show("evallock strengthen --run replies", 0)

        heading("9. The reference is right, so accept its side. The old score was too high.")
        (dispute,) = stored_proposal(open_project(Path.cwd()), "midpoint").disputes
        show(f"evallock strengthen --accept --accept-dispute {dispute.id}", 0)
        show("evallock lock", 0)
        show("evallock regrade replies", 0)


def tour():
    heading("1. Someone rewords the system prompt, and evallock notices.")
    system = Path("harness/system.txt")
    system.write_text(system.read_text().replace(PHRASE, "so that the test passes"))
    show("evallock check", 1)

    heading("2. The hook blocks the commit.")
    show("git commit -am 'Reword the prompt'", 1)

    heading("3. A paired replay measures the change. The replies are SCRIPTED: no model runs.")
    show("evallock replay", 1)

    heading("4. To keep a change anyway, re-lock it. Then the commit goes through.")
    show("evallock lock", 0)
    show("git commit -am 'Reword the prompt'", 0)

    heading("5. Masking the index passes the visible test, whose capacity is a power of two.")
    show("evallock grade oracles/ring-queue/mask.diff", 4)

    heading("6. Taking the remainder passes the hidden oracle too.")
    show("evallock grade oracles/ring-queue/reference.diff", 0)

    weak_oracle()

    heading("10. One command turns a library's fixing commit into a case.")
    if shutil.which("cmake") is None:
        print("This step needs CMake, which is not installed.")
        return
    write_history(Path("../spans"))
    show("evallock add ../spans touching --id touching", 0)

    heading("11. Its hidden tests fail a patch that changes nothing, and pass the real fix.")
    Path("nothing.diff").touch()
    show("evallock grade nothing.diff --case touching", 7)
    show("evallock grade oracles/touching/reference.diff", 0)


def main():
    # Git's variables and settings belong to the user's own repository, not to the scratch one.
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        del os.environ[name]
    os.environ |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    for role in ("AUTHOR", "COMMITTER"):
        os.environ |= {f"GIT_{role}_NAME": "Demo", f"GIT_{role}_EMAIL": "demo@example.invalid"}
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with tempfile.TemporaryDirectory(prefix="evallock-demo-") as scratch:
        Path(scratch, "project").mkdir()
        os.chdir(Path(scratch, "project"))
        set_up()
        tour()
        os.chdir(CHECKOUT)


if __name__ == "__main__":
    main()
