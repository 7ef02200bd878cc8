"""The quick part of the differential test in cmake_styles.py."""

import pytest

from tests.grading.cmake_styles import comparisons


@pytest.mark.parametrize("seed", [0, 1, 11])
def test_a_patch_gets_the_verdict_of_plain_ctest(seed):
    for ours, plain, account in comparisons(seed):
        assert ours == plain, account
