"""The commands, with an agent as the model."""

from tests.agents.scripts import CLIENT, online

OBEDIENT = """
    status, answer = ask(sys.stdin.read())
    os.system(json.loads(answer)["choices"][0]["message"]["content"])
    """


def test_a_run_stores_the_diff_the_tokens_and_the_steps(bench, server):
    server.play("sed -i 's/return index;/return index % size;/' src/wrap.cpp")
    project = bench.python(CLIENT, OBEDIENT, **online(server)).project
    project.lock()
    done = project.evallock("run", "--id", "r", "--repeats", "1")
    assert done.returncode == 0, done.stderr
    sample = project.json("runs/r/wrap/1.json")
    assert sample["label"] == "PASS"
    assert sample["reply"].startswith("diff --git a/src/wrap.cpp b/src/wrap.cpp\n")
    assert (sample["input_tokens"], sample["output_tokens"]) == (11, 7)
    assert sample["model_id_reported"] == "scripted-1"
    (step,) = sample["agent"]["steps"]
    assert "Make wrap() go round." in step["sent"][0]["text"]
    assert step["said"].startswith("sed -i")
