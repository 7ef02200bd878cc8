import json
import re
from pathlib import Path

import pytest

from tests.editors.libraries import OWN_BUILD, library_without_a_build
from tests.editors.programs import program
from tests.strengthen.test_ordinary import leap_years
from tests.support import CHECKOUT, MASKED, Folder, needs, wrap_patch


@needs("g++")
def test_a_days_work_with_the_documented_setup(repo, tmp_path):
    nvim = program("nvim")
    if repo.run(nvim, "--clean", "-es", "+if !has('nvim-0.11') | cquit | endif").returncode:
        pytest.skip("the documented set-up needs Neovim 0.11")
    guide = (CHECKOUT / "docs/guides/editors.md").read_text()
    [setup] = re.findall(r"```lua\n(.*?)```", guide, re.S)
    (tmp_path / "setup.lua").write_text(setup)
    repo.write({"mask.diff": wrap_patch(MASKED)})
    model = '[model]\nprovider = "command"\ncommand = ["cat", "mask.diff"]\n'
    repo.write({"evallock.toml": model}).lock()
    script = Path(__file__).with_name("neovim_session.lua")
    homes = {f"XDG_{kind}_HOME": str(tmp_path / kind) for kind in ("STATE", "CACHE", "DATA")}

    second = leap_years(library_without_a_build(Folder(tmp_path).below("second")))
    second.lock()
    arguments = tmp_path / "setup.lua", second.path, OWN_BUILD

    done = repo.run(nvim, "--clean", "--headless", "-n", "-l", script, *arguments, env=homes)

    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert seen["drift"] == {"line": 2, "end_column": len("Be brief, né 😀.".encode())}
    assert seen["restored"] == "Be brief."
    assert seen["verdict"].startswith("OVERFIT on wrap")
    assert ">    7              assert(wrap(secret_lap" in seen["details"]
    assert seen["run"].endswith("passes 0.0% (1 case, 2 samples).")
    assert f"+    {MASKED}" in seen["sample"]
    assert seen["messages"][0].startswith("Save harness/system.txt to finish.")
    assert seen["messages"][1] == "Locked harness/system.txt."
    assert "Be terse.\n" in repo.read("harness/system.txt")
    assert repo.findings() == []
    assert "int thrice(int value);" in seen["task"]
    assert seen["marked_line"] == 6
    assert second.read("oracles/hidden.cpp").count("assert(") > 3
