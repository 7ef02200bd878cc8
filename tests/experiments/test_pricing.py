from tests.experiments.replies import PROSE


def test_a_dry_run_estimates_the_cost_from_earlier_runs_of_each_model(lab, server):
    def said(*command):
        return lab.evallock(*command, "--dry-run").stderr

    server.play(PROSE)
    assert "The cost is unknown" in said("run")
    lab.evallock("run", "--id", "march", "--repeats", 2)
    assert "Going by march, that is about 55 tokens in and 35 out. For the cost" in said("run")

    lab.edit("evallock.toml", "[model]\n", "[model]\nprices = {input = 1e4, output = 2e4}\n")
    assert "at a cost of about $25.00." in said("run", "--repeats", 100)
    assert "about $2.50, or $7.50 with every further request" in said("replay")

    other = f'provider = "openai"\nname = "big"\nbase_url = "{server.url}"\n'
    prices = "prices = {input = 3e4, output = 6e4}\n"
    lab.write({"evallock.toml": f"{lab.read('evallock.toml')}[models.big]\n{other}{prices}"})
    assert "The cost is unknown" in said("replay", "--model", "big")
    lab.evallock("run", "--model", "big", "--repeats", 1)
    assert "about $5.00, or" in said("replay", "--model", "big")
    assert len(server.requests) == 3


def test_an_estimate_goes_by_a_run_with_the_same_parameters(lab, server):
    table = f'provider = "openai"\nname = "big"\nbase_url = "{server.url}"\n'
    tables = [f'[models.{x}]\n{table}decode = {{reasoning_effort = "{x}"}}\n' for x in "ab"]
    lab.write({"evallock.toml": "".join([lab.read("evallock.toml"), *tables])}).lock()
    server.play(PROSE)
    for name in "ab":
        lab.evallock("run", "--model", name, "--id", f"run-{name}", "--repeats", 1)
    for name in "ab":
        assert f"Going by run-{name}," in lab.evallock("run", "--model", name, "--dry-run").stderr
