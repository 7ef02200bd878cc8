import pytest

from evallock.project.schema import Case
from evallock.runs.records import Answer, Sample
from evallock.verdicts import Grade, Outcome, Verdict

CASE = Case("c", "task.md", (), fail_to_pass=("unit::a.b", "ns::whole"), pass_to_pass=("old",))


@pytest.mark.parametrize(
    ("failed", "kept"),
    [
        (["unit::a.b", "old"], ("unit::a.b", "old")),
        (["old::returns_42", "old::std::gives_7"], ("old",)),
        (["unit::a.secret"], ("unit",)),
        (["ns::whole::secret"], ("ns::whole",)),
        (["secret", "older", "::"], ()),
    ],
)
def test_a_sample_names_only_the_failed_tests_that_its_case_lists(failed, kept):
    hidden = Outcome("fail", "assert", "secret", "secret", tests=tuple(failed))
    grade = Grade(patch="", case="c", verdict=Verdict.UNFIXED, hidden=hidden)
    sample = Sample.of(Answer(reply="", case="c", repeat=1, prompt_sha256=""), grade, CASE)
    assert sample.grade.hidden == Outcome("fail", "assert", tests=kept)
