from tests.experiments.replies import GOOD, OVERFIT, PROSE
from tests.support import CASE, FILES, RIGHT, wrap_patch


def test_feedback_has_the_visible_failure_and_only_a_hint_of_the_oracle(lab, server):
    lab.write({"golden/wrap.json": CASE | {"hint": "Sizes need not be powers of two."}})
    server.play(wrap_patch("return 0;"), OVERFIT, f"Here you are:\n```diff\n{GOOD}```\n")
    done = lab.evallock("solve", "wrap")
    assert (done.returncode, done.stdout) == (0, "PASS\n")
    _, second, third = (seen.body["messages"][-1]["content"] for seen in server.requests)
    assert "wrap(9, 4) == 1" in second
    assert "OVERFIT" in third
    assert "powers of two" in third
    for word in ("secret_", "hidden.cpp"):
        assert word not in server.requests[-1].text
    assert lab.read("src/wrap.cpp") == FILES["src/wrap.cpp"]
    lab.git("apply", "runs/wrap.diff")
    assert RIGHT in lab.read("src/wrap.cpp")


def test_a_compiler_message_about_the_oracle_stays_behind(lab, server):
    lab.edit(
        "oracles/hidden.cpp", "int main() {", "int main() {\n    long secret_lap = wrap(1L, 1);"
    )
    server.play(wrap_patch(RIGHT, header="int wrap(short, int);"), PROSE)
    lab.evallock("solve", "wrap", "--attempts", 2)
    feedback = server.requests[1].body["messages"][-1]["content"]
    assert "OVERFIT" in feedback
    assert "hidden.cpp" not in feedback
    assert "secret_lap" not in feedback


def test_a_hint_that_quotes_the_oracle_is_held_back(lab, server):
    lab.write({"golden/wrap.json": CASE | {"hint": FILES["oracles/hidden.cpp"]}})
    server.play(OVERFIT, PROSE)
    lab.evallock("solve", "wrap", "--attempts", 2)
    assert not any("secret_" in seen.text for seen in server.requests)


def test_it_stops_when_the_oracle_needs_fixing(lab, server):
    server.play(wrap_patch("return index == 9 && size == 4 ? 0 : index % size;"))
    done = lab.evallock("solve", "wrap")
    assert (done.returncode, len(server.requests)) == (3, 1)
    assert "too weak" in done.stderr


def test_it_gives_up_at_the_limit(lab, server):
    server.play(PROSE)
    assert lab.evallock("solve", "wrap", "--attempts", 3).returncode == 5
    assert len(server.requests) == 3
    assert not (lab / "runs/wrap.diff").exists()


def test_it_never_writes_over_a_source(lab):
    assert lab.evallock("solve", "wrap", "-o", "src/wrap.cpp").returncode == 64
