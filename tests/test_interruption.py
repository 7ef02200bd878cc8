import signal

import pytest

# Sends Ctrl-C at the first import of a module that is slow to load.
INTERRUPTER = """
import os, signal, sys

class Interrupter:
    def find_spec(self, name, path, target=None):
        if name in ("argparse", "typing", "pathlib", "msgspec", "logging", "importlib.metadata"):
            sys.meta_path.remove(self)
            os.kill(os.getpid(), signal.SIGINT)

sys.meta_path.insert(0, Interrupter())
"""


@pytest.mark.parametrize(
    ("command", "status"),
    [("evallock check", 130), ("evallock-hook check", 130), ("evallock-server", -signal.SIGINT)],
)
def test_ctrl_c_at_start_up_prints_no_traceback(repo, tmp_path, command, status):
    (tmp_path / "sitecustomize.py").write_text(INTERRUPTER)
    done = repo.run(*command.split(), env={"PYTHONPATH": str(tmp_path)})
    assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
