import pytest
from noisy_agent import noisy_agent

from pytest_uaef import tool_trajectory


@pytest.mark.uaef_dataset("refunds.yaml", agent=noisy_agent)
@pytest.mark.uaef(tool_trajectory(ignore=["get_*"]))
def test_refund(uaef, uaef_trace):
    uaef.evaluate(uaef_trace)
