"""A changed fingerprint makes every stored baseline incomparable on that metric."""

import json
from pathlib import Path

from pytest_uaef.metrics.registry import standard_metrics
from pytest_uaef.settings import Settings

PINNED = json.loads(Path(__file__).with_name("fingerprints.json").read_text())


def test_a_fingerprint_changes_only_on_purpose():
    """If a metric's meaning did change, pin its new fingerprint and say so in the changelog."""
    settings = Settings()
    built_in = [each for each in standard_metrics().values() if not each.extra]
    assert {m.name: m.configured(settings).fingerprint(settings) for m in built_in} == PINNED
