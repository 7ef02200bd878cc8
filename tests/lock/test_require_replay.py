"""`require_replay` says what it does not cover."""

SETTINGS = '[lock]\ninclude = ["prompts.yaml#system"]\nrequire_replay = true\n'
OWN = {"evallock.toml": SETTINGS, "prompts.yaml": "system: Be brief.\n"}


def test_it_warns_where_it_covers_nothing(folder):
    folder.write(OWN).lock()
    [found] = folder.findings()
    assert (found["severity"], found["path"], found["line"]) == ("warning", "evallock.toml", 3)
    assert "`require_replay` covers nothing" in found["message"]


def test_a_value_under_paths_is_covered(folder):
    folder.write(OWN | {"evallock.toml": f'{SETTINGS}[paths]\nsystem = "prompts.yaml#system"\n'})
    folder.lock()
    assert folder.findings() == []
    assert folder.write({"prompts.yaml": "system: Be long.\n"}).lock().notes == []
    assert [(x["code"], x["severity"]) for x in folder.findings()] == [("no-replay", "error")]


def test_a_lock_names_the_included_change_that_it_lets_through(project):
    project.write(OWN).lock()
    [note] = (
        project.write({"prompts.yaml": "system: Be long.\n", "src/wrap.cpp": "\n"}).lock().notes
    )
    assert note.startswith("`require_replay` does not cover prompts.yaml#system.")
