"""`FILE#KEY`: one value of a file is locked, and the rest of the file is free."""

import json

import pytest
import tomli_w
import yaml
from hypothesis import given
from hypothesis import strategies as st

from evallock.checks import check_file, check_project
from evallock.editing.restoring import restoration
from evallock.lock.history import History
from evallock.project import BrokenProject
from evallock.project.parts import BadPart, FilePart
from evallock.prompts import TemplateProblem, render_prompt
from evallock.text import sha256, split_lines
from tests.support import CASE, FILES, LOCK

PROMPT = "You write C++, café.\nBe brief.\n\nYou should prefer the standard library.\n"
MODEL = '[model]\nprovider = "command"\ncommand = "cat"\n'
HOMES = {
    "literal block": (
        "c.yaml#bot.system",
        "# é\nworkers: 4\nbot:\n  system: |\n    You write C++, café.\n    Be brief.\n\n"
        "    You should prefer the standard library.\n  # Next.\n  retries: 2\n",
    ),
    "folded block": (
        "c.yml#bot.system",
        "workers: 4\nbot:\n  system: >\n    You write\n    C++, café.\n\n    Be brief.\n\n\n"
        "    You\n    should prefer the\n    standard library.\n",
    ),
    "alias and merge": (
        "c.yaml#bots.0.system",
        'workers: 4\nbase: &base\n  system: "You write C++, caf\\xe9.\\nBe brief.\\n\\n\\\n'
        '    You should prefer the standard library.\\n"\nbots:\n  - <<: *base\n    x: !env A\n',
    ),
    "json": (
        "c.json#gpt-4.1.messages[0].content",
        json.dumps({"workers": 4, "gpt-4.1": {"messages": [{"content": PROMPT}]}}, indent=1),
    ),
    "one line of json": ("c.json#system", json.dumps({"workers": 4, "system": PROMPT})),
    "toml": ("c.toml#bot.system", f'workers = 4 # é\n[bot]\nsystem = """\n{PROMPT}"""\n'),
    "toml array of tables": (
        "c.toml#bots.1.a b.system",
        f"workers = 4\n[[bots]]\n[[bots]]\n[bots.'a b']\nsystem = '''{PROMPT}'''\n",
    ),
    "python": (
        "c.py#SYSTEM",
        f'raise SystemExit("é")\nworkers = 4\nSYSTEM: str = """\\\n{PROMPT}"""\n'
        "def ask():\n    SYSTEM = 1\n",
    ),
    "python in pieces": (
        "c.py#PROMPTS.system",
        'PROMPTS = {\n  "workers": 4 + f(),\n  "system": (\n    "You write C++, café.\\n"\n'
        '    "Be brief.\\n\\nYou "  # A comment.\n    "should prefer "\n'
        '    "the standard library.\\n"\n  ),\n}\n',
    ),
}
DECODES = {
    "c.yaml": "decode:\n  top_p: 0.9\n  temperature: 0.2\n  stop:\n    - END\nworkers: 4\n",
    "c.json": '{"decode": {\n"top_p": 0.9,\n"temperature": 0.2,\n"stop": ["END"]}, "workers": 4}',
    "c.toml": "workers = 4\n[decode]\ntop_p = 0.9\ntemperature = 0.2\nstop = ['END']\n",
    "c.py": 'decode = {\n "top_p": 0.9,\n "temperature": 0.2,\n "stop": ("END",)}\nworkers = 4\n',
}


def locked(repo, name, text, setting="[paths]\nsystem = {}"):
    settings = MODEL + setting.format(json.dumps(name)) + "\n"
    repo.write({name.partition("#")[0]: text, "evallock.toml": settings}).lock()
    repo.commit()
    return name.partition("#")[0]


def included(repo, name, text):
    return locked(repo, name, text, "[lock]\ninclude = [{}]")


def findings(folder):
    return check_project(folder.load(), History(folder.path))


def line_of(folder, path, words):
    return folder.read(path).partition(words)[0].count("\n") + 1


def restored(folder, found):
    span, text = restoration(folder.load(), History(folder.path), found)
    old = folder.read(found.path)
    start, end = (
        len("".join(split_lines(old)[: line - 1])) + column - 1
        for line, column in ((span.line, span.column), (span.end_line, span.end_column))
    )
    return old[:start] + text + old[end:]


@pytest.mark.parametrize(("name", "text"), HOMES.values(), ids=HOMES)
def test_a_prompt_is_sent_locked_and_restored_where_it_lives(repo, name, text):
    path = locked(repo, name, text)
    project = repo.load()
    assert render_prompt(project, project.case("wrap")).system == PROMPT
    lock = repo.json(LOCK)
    assert lock["files"][name] == lock["system_prompt_sha256"] == sha256(PROMPT.encode())

    repo.write({path: "\ufeff" + text.replace("\n", "\r\n")})
    assert findings(repo) == []
    free = text.replace(" 4", " 16")
    repo.write({path: free})
    assert findings(repo) == []

    repo.write({path: free.replace("should", "must").replace("brief", "terse")})
    first, second = findings(repo)
    assert (first.path, first.line, first.input) == (path, line_of(repo, path, "terse"), name)
    assert second.line == second.span.end_line == line_of(repo, path, "must")
    assert second.hunk.old == ("You should prefer the standard library.\n",)
    assert check_file(repo.load(), path, History(repo.path)) == [first, second]

    repo.write({path: restored(repo, second)})
    assert repo.read(path) == free.replace("brief", "terse")
    assert restored(repo, *findings(repo)) == free


@pytest.mark.parametrize(("path", "text"), DECODES.items(), ids=DECODES)
def test_decode_parameters_drift_one_by_one(repo, path, text):
    included(repo, f"{path}#decode", text)
    outline = 'stop:\n  - "END"\ntemperature: 0.2\ntop_p: 0.9\n'
    assert repo.json(LOCK)["files"][f"{path}#decode"] == sha256(outline.encode())
    repo.write({path: text.replace("0.2", "0.20").replace(" 4", " 5")})
    assert findings(repo) == []
    repo.write({path: text.replace("0.2", '"0.2"').replace("0.9", "1")})
    top_p, temperature = findings(repo)
    assert top_p.line + 1 == temperature.line == line_of(repo, path, "temperature")
    assert temperature.hunk.new == ('temperature: "0.2"\n',)
    assert restored(repo, temperature) == text.replace("0.9", "1")


@pytest.mark.parametrize("new", ["", "    Be brief.\n    Be kind.\n", "    Be brief. \n"])
def test_a_line_that_is_added_or_removed(repo, new):
    name, text = HOMES["literal block"]
    path = locked(repo, name, text)
    repo.edit(path, "    Be brief.\n", new)
    [found] = findings(repo)
    assert found.line == 6 + ("kind" in new)
    assert restored(repo, found) == text


def test_a_value_that_was_written_anew_is_restored_too(repo):
    path = locked(repo, *HOMES["literal block"])
    repo.write({path: "bot: {system: Hello., retries: 3}\n"})
    repo.write({path: restored(repo, findings(repo)[0])})
    assert yaml.safe_load(repo.read(path)) == {"bot": {"system": PROMPT, "retries": 3}}


def test_the_commit_check_and_a_partial_lock(repo):
    name, text = HOMES["python"]
    path = included(repo, name, text)
    repo.edit(path, "workers = 4", "workers = 8")
    repo.commit()
    repo.edit(path, "brief", "terse")
    repo.commit("The locked text is now two commits back")
    [found] = repo.findings("--staged")
    assert (found["path"], found["line"], found["locked"]) == (path, 5, "Be brief.\n")
    for word in (path, name):
        repo.git("checkout", LOCK)
        assert f"changed  {name}" in repo.evallock("lock", word).stdout
        assert repo.findings() == []


def test_moving_a_prompt_into_a_file_of_values_changes_no_prompt(repo):
    text = yaml.safe_dump({"system": FILES["harness/system.txt"]})
    repo.write({"c.yaml": text, "evallock.toml": '[paths]\nsystem = "c.yaml#system"\n'})
    repo.git("rm", "-q", "harness/system.txt")
    assert "renamed from harness/system.txt" in findings(repo)[0].message


def test_a_real_name_with_a_hash_means_that_file(repo):
    name = "c.yaml#system"
    repo.write({name: "The file.\n"})
    locked(repo, name, "system: The value.\n")
    repo.edit("c.yaml", "value", "other")
    repo.edit(name, "file", "same file")
    [found] = findings(repo)
    assert (found.path, found.hunk.old) == (name, ("The file.\n",))


def test_a_glob_names_the_value_in_each_file(repo):
    repo.write({f"bots/{n}.yaml": f"system: Bot {n}.\n" for n in "ab"})
    repo.write({"evallock.toml": '[lock]\ninclude = ["bots/*.yaml#system"]\n'}).lock()
    assert {"bots/a.yaml#system", "bots/b.yaml#system"} <= repo.json(LOCK)["files"].keys()


def test_a_template_and_a_task_are_checked_on_their_own_lines(repo):
    text = "other: 1\ntask: Go round.\ntemplate: |\n  Fix this.\n  {{ task }}\n"
    repo.write({"golden/wrap.json": CASE | {"prompt": "c.yaml#task"}})
    locked(repo, "c.yaml#template", text, "[paths]\ntemplate = {}")
    project = repo.load()
    assert render_prompt(project, project.case("wrap")).user == "Fix this.\nGo round.\n"
    paste = "".join(f"  {line}" for line in split_lines(FILES["oracles/hidden.cpp"])[4:7])
    repo.write({"c.yaml": text + "  {{ tsak }}\n" + paste}).lock()
    places = [(found.code, found.path, found.line) for found in findings(repo)]
    assert places == [("bad-template", "c.yaml", 6), ("oracle-leak", "c.yaml", 7)]


@pytest.mark.parametrize(
    ("name", "text", "line", "words"),
    [
        ("c.yaml#bot.sytem", "a: 1\nbot:\n  system: x\n", 3, "Did you mean `bot.system`?"),
        ("c.yaml#a", "a: 1\nb: [\nc: }\n", 3, "invalid YAML"),
        ("c.yaml#a", "a: x\n---\na: y\n", 2, "single document"),
        ("c.yaml#a", "", 1, "there is no `a`"),
        ("c.yaml#a", "a: &a [*a]\n", 1, "contains itself"),
        pytest.param("c.yaml#a", "a: " + "[" * 900 + "]" * 900, 1, "too deeply", id="deep"),
        ("c.yaml#a", b"a: 1\nb: caf\xe9\n", 2, "not UTF-8"),
        ("c.yaml#a", "b: 1\na: [x]\n", 2, "not a string"),
        ("c.json#a", '{"a":\n"x",}', 2, "invalid JSON"),
        ("c.json#a", '{"a": "\\ud800"}', 1, "surrogate"),
        ("c.toml#a", "a = 'x'\nb =\n", 2, "invalid TOML"),
        ("c.py#A", "A = 'x'\nprint 1\n", 2, "invalid Python"),
        ("c.py#A", "A = 'x'\nnew syntax\n", 2, "a later version than Python 3."),
        ("c.py#A", "\nA = f'{x}'\n", 2, "not a literal"),
        ("c.py#A", "A = 'x'\nA += 'y'\n", 2, "more than once"),
        ("c.py#A", "A = 'x'\nif debug:\n    A = 'y'\n", 3, "more than once"),
        ("c.py#A", "A = 'x'\ndef f():\n    global A\n    A = 'y'\n", 4, "more than once"),
        ("c.py#A.b", "A = {'b': 'x'}\nA.update(b='y')\n", 2, "more than once"),
    ],
)
def test_a_value_that_cannot_be_read_is_never_locked_or_sent(project, name, text, line, words):
    path = name.partition("#")[0]
    project.write({path: text, "evallock.toml": f'{MODEL}[paths]\nsystem = "{name}"\n'})
    [found] = [found for found in findings(project) if found.code != "drift"]
    assert (found.code, found.path, found.line) == ("bad-file", path, line)
    assert words in f"{found.message} {found.advice}"
    with pytest.raises(BrokenProject):
        project.lock()
    with pytest.raises(TemplateProblem):
        render_prompt(project.load(), project.load().case("wrap"))


@pytest.mark.parametrize("name", ["gone.yaml#system", "tasks/wrap.md#system", "golden/wrap.json#"])
def test_a_name_that_leads_nowhere_is_an_error_in_the_settings(project, name):
    project.write({"evallock.toml": f'[decode]\ntemperature = 0.2\n[lock]\ninclude = ["{name}"]\n'})
    assert [(x.code, x.path, x.line) for x in findings(project)] == [
        ("bad-file", "evallock.toml", 4)
    ]


def test_a_broken_file_has_not_lost_its_value(repo):
    path = locked(repo, *HOMES["toml"])
    repo.edit(path, "[bot]", "[bot")
    assert [found.code for found in findings(repo)] == ["bad-file"]


def test_aliases_that_explode_are_refused():
    text = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
    with pytest.raises(BadPart, match="limit"):
        FilePart("c.yaml", text, "a40")


KEYS = st.text("ab é.:#", min_size=1, max_size=4)
STRINGS = st.text("ab é😀\n\t\"'\\#:-", max_size=20)
VALUES = st.recursive(
    STRINGS | st.integers(-9, 9) | st.booleans() | st.just(0.5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@given(VALUES)
def test_a_value_has_one_text_in_every_format_and_stays_on_its_lines(value):
    document = {"before": "é", "v": value}
    files = {
        "c.json": json.dumps(document, indent=1),
        "c.yaml": yaml.safe_dump(document, allow_unicode=True, width=10),
        "c.toml": tomli_w.dumps(document, multiline_strings=True),
        "c.py": f"before = 'é'\nv = {value!r}\n",
    }
    parts = [FilePart(path, text, "v") for path, text in files.items()]
    assert {part.text for part in parts} == {value if isinstance(value, str) else parts[0].text}
    for part in parts:
        whole = part.whole_span()
        assert whole.line > 1
        for line in range(1, part.text.count("\n") + 2):
            span = part.span_of(type(whole)(line, 1, line, 2))
            assert whole.line <= span.line <= span.end_line <= whole.end_line


def test_an_included_value_that_becomes_the_system_prompt_is_explained(project):
    settings = project.read("evallock.toml") + '[lock]\ninclude = ["c.yaml#s", "harness/*.txt"]\n'
    project.write({"c.yaml": "s: Be brief.\n", "evallock.toml": settings}).lock()
    project.write({"evallock.toml": settings + '[paths]\nsystem = "c.yaml#s"\n'})
    [found] = findings(project)
    assert "c.yaml#s" in found.message and "system prompt, as when [paths]" in found.message
