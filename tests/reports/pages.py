"""Material for the tests of the HTML report."""

HOSTILE = "</script><img src=x onerror=\"document.title='run'\"><!-- {{ 7 * 7 }} & é"


def foreign_run(folder, name, cases):
    """`cases` maps each id to a string with `1` for a pass and `0` for a failure."""
    for case, results in cases.items():
        for repeat, result in enumerate(results):
            verdict = "pass" if result == "1" else "fail"
            folder.write({f"{name}/{case}/{repeat}.json": {"verdict": verdict}})
    return folder
