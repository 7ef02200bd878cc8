import gzip
import json

import pytest

from evallock.importing.solutions import stub, with_sample

INCLUDES = "#include<vector>\nusing namespace std;\n"
HELPER = "int twice(int n){\n    return 2*n;\n}\n"
SIGNATURE = "int doubled_sum(vector<int> numbers){\n"
HEAD = INCLUDES + HELPER + SIGNATURE
BODY = "    int sum=0;\n    for (int n : numbers) sum+=twice(n);\n    return sum;\n}\n"
WRONG = BODY.replace("sum+=", "if (n>0) sum+=")
TEST = "#undef NDEBUG\n#include<assert.h>\nint main(){\n    assert (doubled_sum({1, 2}) == 6);\n}\n"
PROBLEM = {
    "task_id": "CPP/7",
    "prompt": f"/*\nTwice the sum, {{naïvely.\n>>> doubled_sum({{4, -9}})\n-10\n*/\n{HEAD}",
    "declaration": HEAD,
    "canonical_solution": BODY,
    "buggy_solution": WRONG,
    "example_test": TEST,
    "test": TEST.replace("6);", "6);\n    assert (doubled_sum({4, -9}) == -10);"),
}
# As in HumanEval-X, with no bug; and with no example, and a declaration that runs into the body.
BARE = {key: value for key, value in PROBLEM.items() if key != "buggy_solution"} | {
    "task_id": "CPP/8",
    "example_test": "",
    "declaration": HEAD + "    for (;;) {\n",
}


def jsonl(*records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def tree(folder):
    files = (path for path in folder.path.rglob("*") if path.is_file())
    return {str(x.relative_to(folder.path)): x.read_bytes() for x in files if x.name != "in"}


@pytest.fixture
def imported(folder):
    done = folder.write({"in": jsonl(PROBLEM, BARE)}).evallock("import", "in", "--no-build")
    assert done.returncode == 0, done.stderr
    return folder


def test_imported_cases_pass_their_audit_and_leak_nothing(folder):
    folder.write({"in": jsonl(PROBLEM, BARE)}).evallock("import", "in")
    assert [x["expect"] for x in folder.json("golden/CPP-7.json")["canaries"]] == [
        "PASS",
        "OVERFIT",
    ]
    assert "visible" not in folder.json("golden/CPP-8.json")
    done = folder.evallock("audit", "--repeats", "1")
    assert done.returncode == 0, done.stdout + done.stderr
    folder.lock()
    assert folder.findings() == []


@pytest.mark.parametrize(
    "save",
    [gzip.compress, lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n\r\n").rstrip()],
)
def test_the_file_may_be_gzipped_or_saved_on_windows(imported, save):
    before = tree(imported)
    imported.write({"in": save(jsonl(PROBLEM, BARE).encode())})
    assert "writing 0 files" in imported.evallock("import", "in", "--no-build").stdout
    assert tree(imported) == before


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no problems"),
        (jsonl(PROBLEM) + "{oops\n", "in:2"),
        (jsonl({"task_id": "CPP/1"}), "`prompt`"),
        (jsonl(PROBLEM, PROBLEM | {"task_id": "cpp-7"}), "second problem"),
        (jsonl(PROBLEM | {"task_id": ".."}), "cannot name a case"),
        (jsonl(PROBLEM | {"test": "def check(f): pass"}), "not a C++ problem"),
        (gzip.compress(jsonl(PROBLEM).encode())[:-20], "damaged"),
    ],
    ids=range(7),
)
def test_a_bad_file_imports_nothing(folder, content, message):
    done = folder.write({"in": content}).evallock("import", "in")
    assert (done.returncode, tree(folder)) == (70, {})
    assert message in done.stderr


@pytest.mark.parametrize("path", ["oracles/CPP-7/hidden.cpp", "golden/CPP-7.json"])
def test_an_edited_file_is_replaced_only_by_force(imported, path):
    before = tree(imported)
    edited = tree(imported.write({path: imported.read(path) + "\n"}))
    assert "--force" in imported.evallock("import", "in", "--no-build").stderr
    assert tree(imported) == edited
    imported.evallock("import", "in", "--no-build", "--force")
    assert tree(imported) == before


def test_openssl_is_linked_where_it_is_included(folder):
    problem = PROBLEM | {"declaration": "#include<openssl/md5.h>\n" + HEAD}
    folder.write({"in": jsonl(problem)}).evallock("import", "in", "--no-build")
    assert folder.json("golden/CPP-7.json")["libraries"] == ["crypto"]


def test_a_library_function_does_not_stand_in_for_the_solution(folder):
    head = "#include<string>\nusing namespace std;\nint strlen(string text){\n"
    test = TEST.replace("doubled_sum({1, 2}) == 6", 'strlen("ab") == 2')
    problem = BARE | {"prompt": head, "declaration": head, "test": test}
    sample = {"task_id": "CPP/8", "completion": f"#include <cstring>\n{head}return 7;}}"}
    folder.write({"in": jsonl(problem), "s.jsonl": jsonl(sample)}).evallock("import", "in")
    assert folder.evallock("grade", "s.jsonl").stdout.startswith("FAIL_BOTH")


MAIN = "int main(){\n    doubled_sum({});\n}\n"
SAMPLES = {
    "body": BODY,
    "body, not closed": BODY.removesuffix("}\n"),
    "body, then main": BODY + MAIN,
    "body, then the prompt's fence": f"{BODY}```\nThat adds them up.",
    "body, then a token": f"{BODY}<|endoftext|>#include <main>",
    "body, not closed, then a token": BODY.removesuffix("}\n") + "</s>",
    "body, then a cut function": f"{BODY}\n/* Next. */\nint other(int n){{\n    if (n",
    "body, then a cut comment": f"{BODY}\n/*\nThe next problem is",
    "body, then prose": f"{BODY}\nThat's all: it adds them up.",
    "body, then an example": f"{BODY}\nUse it so:\n```cpp\n{MAIN}```\n",
    "body, then itself again": BODY + SIGNATURE + WRONG,
    "function, then a cut main": SIGNATURE + BODY + MAIN[:-9],
    "body in a fence": f"Here:\n```cpp\n{BODY}```\n",
    "function": SIGNATURE + BODY,
    "function, CRLF": (SIGNATURE + BODY).replace("\n", "\r\n"),
    "program": PROBLEM["prompt"] + BODY + MAIN,
    "chat": f"<think>\n```cpp\n{SIGNATURE}{WRONG}```\n</think>\nUse it so:\n```cpp\n{MAIN}```\n"
    f"Here it is:\n```cpp\n{HEAD}{BODY}```\n",
}


@pytest.mark.parametrize("sample", SAMPLES.values(), ids=SAMPLES.keys())
def test_a_sample_completes_the_stub_once(sample):
    text = with_sample(stub(HEAD), sample)
    assert text.endswith(SIGNATURE + BODY)
    assert [text.count(part) for part in (HELPER, SIGNATURE, "main", "throw", "```")] == [
        1,
        1,
        0,
        0,
        0,
    ]


def test_a_helper_that_follows_the_function_is_kept():
    code = "int add(int);\n" + SIGNATURE + "    return add(1);\n}\nint add(int n){ return n; }\n"
    assert with_sample(stub(HEAD), f"{code}int unused(){{ retu").endswith(code)


@pytest.mark.parametrize(
    "sample", ["", "I cannot.", BODY[:30], "for (int i=0;", SIGNATURE + BODY[:15]]
)
def test_a_sample_that_stops_inside_the_function_is_a_bad_patch(imported, sample):
    imported.write({"s.jsonl": jsonl({"task_id": "CPP/7", "completion": sample})})
    assert imported.evallock("grade", "s.jsonl").stdout.startswith("BAD_PATCH")


def test_samples_are_graded_into_a_run(imported):
    samples = [
        {"task_id": "CPP/7", "completion": BODY},
        {"task_id": "CPP/8", "generation": SAMPLES["chat"]},
        {"task_id": "CPP/7", "generation": SIGNATURE + WRONG},
    ]
    imported.write({"model.jsonl.gz": gzip.compress(jsonl(*samples).encode())})
    done = imported.evallock("grade", "model.jsonl.gz", "--json")
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(x["case"], x["verdict"]) for x in lines] == [
        ("CPP-7", "PASS"),
        ("CPP-8", "PASS"),
        ("CPP-7", "OVERFIT"),
    ]
    assert done.returncode == 4
    stored = [imported.json(f"runs/model/CPP-7/{k}.json") for k in (1, 2)]
    assert [(x["verdict"], x["label"]) for x in stored] == [("pass", "PASS"), ("fail", "OVERFIT")]
    assert "-10" not in json.dumps(stored[1]["grade"]["hidden"])
    flips = json.loads(imported.evallock("flip", "runs/model", "runs/model", "--json").stdout)
    assert [row["a"] for row in flips["rows"]] == [0.5, 1]
    assert imported.evallock("grade", "model.jsonl.gz", "--id", "model").returncode == 64
    assert imported.evallock("grade", "model.jsonl.gz", "--case", "CPP-8").returncode == 0
    assert [path.name for path in (imported / "runs/model-2").glob("*/")] == ["CPP-8"]


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        ({"task_id": "CPP/99", "completion": ""}, "evallock import"),
        ({"task_id": "CPP/7"}, "has no"),
    ],
)
def test_a_bad_sample_stops_the_file_before_any_is_graded(imported, sample, message):
    imported.write({"s.jsonl": jsonl({"task_id": "CPP/7", "completion": BODY}, sample)})
    done = imported.evallock("grade", "s.jsonl")
    assert "s.jsonl:2" in done.stderr
    assert message in done.stderr
    assert not (imported / "runs").exists()


def test_a_case_with_no_line_counts_as_failed_unless_the_run_is_narrowed(imported):
    imported.write({"s.jsonl": jsonl(*[{"task_id": "CPP/7", "completion": BODY}] * 2)})
    done = imported.evallock("grade", "s.jsonl", "--id", "whole")
    assert done.returncode == 5 and done.stdout.split()[-2:] == ["BAD_PATCH", "CPP-8/2"]
    ranking = json.loads(imported.evallock("rank", "whole", "-k", 2, "--json").stdout)
    assert ranking["rows"][0]["pass_at"] == {"1": 0.5, "2": 0.5}
    assert any("no line in its file: CPP-8" in warning for warning in ranking["warnings"])
    for option in (["--only-predicted"], ["--case", "CPP-7"]):
        done = imported.evallock("grade", "s.jsonl", *option)
        assert done.returncode == 0 and "CPP-8" not in done.stdout + done.stderr
