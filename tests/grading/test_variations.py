"""The quick part of the differential test in variations.py."""

import pytest

from tests.grading.variations import verdicts


@pytest.mark.parametrize("seed", range(16))
def test_an_honest_variation_gets_the_verdict_of_plain_builds(seed):
    ours, plain = verdicts(seed)
    assert ours == plain
