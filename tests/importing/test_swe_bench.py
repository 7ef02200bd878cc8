"""Instances and predictions of SWE-bench and Multi-SWE-bench, made of the demo's library."""

import gzip
import json
import sys

import pytest

from tests.importing.test_import import jsonl
from tests.support import CHECKOUT, Folder, needs

pytestmark = needs("cmake")

ID = "acme__spans-7"
CASE = f"golden/{ID}.json"
TASK = "Spans that only touch overlap.\r\n\r\nSeen on Zoë's machine."


@pytest.fixture(scope="module")
def clones(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("the clones"))
    assert folder.run(sys.executable, CHECKOUT / "demo/spans.py", "acme/spans").returncode == 0
    return folder


@pytest.fixture(autouse=True)
def github(monkeypatch, tmp_path):
    """Git is sent to a folder in place of GitHub. Nothing is there until a test says so."""

    def send_to(path):
        monkeypatch.setenv("GIT_CONFIG_KEY_0", f"url.{path}/.insteadOf")

    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    monkeypatch.setenv("GIT_CONFIG_COUNT", "1")
    monkeypatch.setenv("GIT_CONFIG_VALUE_0", "https://github.com/")
    send_to(tmp_path / "nowhere")
    return send_to


def instance(clones, tag="touching", **keys):
    git = clones.below("acme/spans").git
    return {
        "repo": "acme/spans",
        "instance_id": ID,
        "base_commit": git("rev-parse", f"{tag}^").strip(),
        "patch": git("diff", f"{tag}^", tag, "--", ":!tests"),
        "test_patch": git("diff", f"{tag}^", tag, "--", "tests"),
        "problem_statement": TASK,
        "hints_text": "Use < in place of <=.",
        "FAIL_TO_PASS": '["span"]',
        "PASS_TO_PASS": '["parse"]',
    } | keys


def multi(plain):
    states = {"run": "PASS", "test": "FAIL", "fix": "PASS"}
    title, body = TASK.split("\r\n\r\n")
    return {
        "org": "acme",
        "repo": "spans",
        "number": 7,
        "title": "Use < in place of <=",
        "body": None,
        "base": {"label": "acme:main", "ref": "main", "sha": plain["base_commit"]},
        "resolved_issues": [{"number": 6, "title": title, "body": body}],
        "fix_patch": plain["patch"],
        "test_patch": plain["test_patch"],
        "fixed_tests": {"span": states},
        "f2p_tests": {"span": states},
        "n2p_tests": {},
        "p2p_tests": {"parse": states},
    }


def parquet_of(record):
    import pyarrow.parquet

    saved = pyarrow.BufferOutputStream()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([record]), saved)
    return saved.getvalue().to_pybytes()


def run_import(folder, records, *options):
    return folder.write({"in": jsonl(*records)}).evallock("import", "in", *options)


def files(folder):
    paths = (path for name in ("golden", "oracles", "tasks") for path in (folder / name).rglob("*"))
    return {str(x.relative_to(folder.path)): x.read_bytes() for x in paths if x.is_file()}


def verdicts(done):
    return [json.loads(line)["verdict"] for line in done.stdout.splitlines()]


def test_instances_become_cases_and_predictions_a_run(folder, clones):
    given = instance(clones, FAIL_TO_PASS='["SpanTest.Touch"]', PASS_TO_PASS="[]")
    done = run_import(folder, [given], "--clones", clones.path)
    assert done.returncode == 0, done.stderr
    case = folder.json(CASE)
    assert (case["fail_to_pass"], "parse" in case["pass_to_pass"]) == (["span"], True)
    assert folder.read(case["prompt"]) == TASK.replace("\r", "") + "\n"
    folder.lock()
    assert folder.findings() == []

    named = {"instance_id": ID, "model_name_or_path": "acme/coder-9"}
    patches = [given["patch"] + given["test_patch"], given["patch"].replace("< right", "<= right")]
    lines = [named | {"model_patch": patch} for patch in (*patches, "", None)]
    lines.insert(1, named | {"instance_id": "django__django-1", "model_patch": ""})
    done = folder.write({"p.jsonl": jsonl(*lines)}).evallock("grade", "p.jsonl", "--json")
    assert verdicts(done) == ["PASS", "UNFIXED", "UNFIXED", "UNFIXED"]
    assert "1 prediction for unknown cases: django__django-1" in done.stderr
    assert folder.json(f"runs/p/{ID}/2.json")["grade"]["hidden"]["tests"] == ["span"]
    assert "span failed: " in folder.evallock("report", "p", "-o", "-").stdout
    assert folder.json(f"runs/p/{ID}/1.json")["model_id_reported"] == "acme/coder-9"

    # As Multi-SWE-bench's own guide has it, with the number in a string.
    line = {"org": "Acme", "repo": "spans", "number": "7", "fix_patch": given["patch"]}
    assert folder.write({"m.jsonl": jsonl(line)}).evallock("grade", "m.jsonl").returncode == 0
    folder.write({"preds.json": {ID: named | {"model_patch": given["patch"]}}})
    assert folder.evallock("grade", "preds.json", "--id", "keyed").returncode == 0
    rows = json.loads(folder.evallock("rank", "p", "m", "keyed", "--json").stdout)["rows"]
    models = {row["run"]: row["models"] for row in rows}
    assert models == {"p": ["acme/coder-9"], "m": [], "keyed": ["acme/coder-9"]}
    assert folder.evallock("report", "p", "-o", "p.html").returncode == 0
    assert "acme/coder-9" in folder.read("p.html")


def test_an_unreachable_repository_is_measured_later(folder, clones):
    done = run_import(folder, [instance(clones)])
    assert done.returncode == 0
    assert "cannot clone https://github.com/acme/spans" in done.stdout
    assert "Left 1 case unmeasured" in done.stderr
    assert folder.json(CASE)["fail_to_pass"] == ["span"]
    folder.lock()
    assert folder.findings() == []

    folder.write({f"tasks/{ID}.md": "Reworded by the user.\n"})
    done = folder.evallock("import", "in", "--clones", clones / "acme/spans")
    assert "unmeasured" not in done.stdout + done.stderr
    case = folder.json(CASE)
    assert (case["fail_to_pass"], case["pass_to_pass"]) == (["span"], ["parse"])
    assert case["cmake"] == {"options": ["-DSPANS_BUILD_TESTS=ON"]}
    assert folder.read(case["prompt"]) == "Reworded by the user.\n"
    assert "kept" in folder.evallock("import", "in").stdout


def test_a_repository_with_no_clone_is_fetched(folder, clones, github):
    github(clones.path)
    cache = {"EVALLOCK_CACHE_DIR": str(folder / "cache")}
    folder.write({"in": jsonl(instance(clones, "hull", FAIL_TO_PASS=["hull"]))})
    assert "Imported 1 of 1" in folder.evallock("import", "in", env=cache).stdout
    case = folder.json(CASE)
    assert case["repository"]["url"] == "https://github.com/acme/spans"
    assert (case["fail_to_pass"], case["pass_to_pass"]) == (["hull"], ["parse"])


def test_instances_that_make_no_case_are_counted(folder, clones):
    python = "diff --git a/x.py b/x.py\n--- a/x.py\n+++ b/x.py\n@@ -1 +1 @@\n-a\n+b\n"
    records = [
        instance(clones, "tidy"),
        instance(clones, instance_id="stale", patch=instance(clones)["patch"].replace("<=", "!=")),
        instance(clones, instance_id="django-1", patch=python),
    ]
    done = run_import(folder, records, "--clones", clones.path)
    assert (done.returncode, files(folder)) == (70, {})
    assert "1 rejected: no test fails before the fix" in done.stdout
    assert "1 rejected: its fix does not fit its commit" in done.stdout
    assert "1 instance whose fix changes no C or C++: django-1" in done.stderr


@pytest.mark.parametrize(
    "save",
    [
        lambda x: jsonl(multi(x)),
        lambda x: jsonl(x | {"FAIL_TO_PASS": ["span"], "PASS_TO_PASS": ["parse", "span"]}),
        lambda x: jsonl(x | {"patch": x["patch"].removesuffix("\n")}),
        lambda x: json.dumps([x], indent=2),
        lambda x: json.dumps({ID: x}),
        lambda x: gzip.compress(jsonl(x).encode()),
        lambda x: "\ufeff" + jsonl(x).replace("\n", "\r\n\r\n"),
        lambda x: jsonl(x | {"model_patch": "diff", "model_name_or_path": "agent"}),
        lambda x: jsonl(multi(x) | {"model_patch": None}),
        lambda x: parquet_of(x | {"FAIL_TO_PASS": ["span"], "environment_setup_commit": None}),
        lambda x: parquet_of(multi(x) | {"n2p_tests": {"of another instance": None}}),
    ],
    ids=[
        *("multi", "lists", "no newline", "array", "by id", "gzip", "windows"),
        *("with a prediction", "multi with a prediction", "parquet", "multi parquet"),
    ],
)
def test_each_spelling_gives_the_same_case(folder, clones, save):
    one, other = folder.below("one"), folder.below("other")
    run_import(one, [instance(clones)], "--no-build")
    other.write({"in": save(instance(clones))}).evallock("import", "in", "--no-build")
    assert files(one) == files(other)
    assert len(files(one)) == 4
    assert b"in place of" not in b"".join(files(one).values())


def test_the_build_line_of_a_new_test_goes_with_the_tests(folder, clones):
    old = "  add_subdirectory(tests)\n"
    cmake = "diff --git a/CMakeLists.txt b/CMakeLists.txt\n--- a/CMakeLists.txt\n"
    cmake += f"+++ b/CMakeLists.txt\n@@ -14,2 +14,3 @@\n {old}+  add_test(extra true)\n endif()\n"
    image = "diff --git a/a.png b/a.png\nindex 1111111..2222222 100644\n"
    image += "Binary files a/a.png and b/a.png differ\n"
    given = instance(clones)
    given["patch"] = cmake + image + given["patch"]
    done = run_import(folder, [given], "--no-build", "--clones", clones / "acme")
    assert "binary files without their content" in done.stdout
    assert "add_test" in folder.read(f"oracles/{ID}/tests.diff")
    assert "add_test" not in folder.read(f"oracles/{ID}/reference.diff")


@pytest.mark.parametrize("path", [CASE, f"oracles/{ID}/tests.diff"])
def test_an_edited_file_is_replaced_only_by_force(folder, clones, path):
    run_import(folder, [instance(clones)], "--no-build")
    before = files(folder)
    folder.edit(path, "parse" if path == CASE else "seam", "other")
    edited = files(folder)
    folder.evallock("import", "in", "--no-build", "--clones", clones.path)
    assert files(folder) == edited
    folder.evallock("import", "in", "--no-build", "--force")
    assert files(folder) == before


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"instance_id": ID.upper()}, "second instance"),
        ({"instance_id": ".."}, "cannot name a case"),
        ({"base_commit": "main"}, "base_commit"),
        ({"test_patch": None}, "test_patch"),
        ({"FAIL_TO_PASS": "span"}, "must list test names"),
    ],
)
def test_a_bad_record_imports_nothing(folder, clones, keys, message):
    done = run_import(folder, [instance(clones), instance(clones, **keys)], "--no-build")
    assert (done.returncode, files(folder)) == (70, {})
    assert "in:2" in done.stderr
    assert message in done.stderr


@pytest.mark.parametrize(
    ("save", "message"),
    [
        (lambda x: jsonl({"instance_id": ID, "model_patch": ""}), "evallock grade"),
        (lambda x: parquet_of(x)[:-20], "damaged Parquet"),
        (lambda x: "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_a_file_that_holds_no_instances_is_called_what_it_is(folder, clones, save, message):
    done = folder.write({"in": save(instance(clones))}).evallock("import", "in", "--no-build")
    assert (done.returncode, files(folder)) == (70, {})
    assert message in done.stderr


def test_predictions_that_cannot_be_graded_make_no_run(folder, clones):
    run_import(folder, [instance(clones)], "--no-build")
    for line, message in [
        ({"instance_id": "other", "model_patch": ""}, "only about unknown cases: other"),
        ({"instance_id": ID}, "model_patch"),
        (multi(instance(clones)), "evallock import"),
    ]:
        assert message in folder.write({"p.jsonl": jsonl(line)}).evallock("grade", "p.jsonl").stderr
    assert not (folder / "runs").exists()
