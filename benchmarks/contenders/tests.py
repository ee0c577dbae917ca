"""For a contender whose batch.py has a `verdict`, unless it brings a tests.py of its own."""

import job
import pytest
from batch import verdict


@pytest.mark.parametrize("case", job.load(), ids=job.case_id)
def test_calls(case):
    assert verdict(case) == case["right"]
