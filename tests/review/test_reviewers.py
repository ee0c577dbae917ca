"""The name under which a reviewer's labels are stored."""

import pytest

from pytest_uaef.review import Label, ReviewError, ReviewQueue
from pytest_uaef.settings import Settings
from pytest_uaef.store import open_store
from tests.review.making import METRIC, queued


@pytest.mark.parametrize("name", ["ann@a.example.com", "Ann <ann@b.example.com>", "555-123-4567"])
def test_a_name_with_personal_data_is_refused_and_supersedes_no_label(queue, name):
    id = queued(queue, ann=0)
    with pytest.raises(ReviewError, match="Give a name or a handle"):
        queue.label(id, name, {METRIC: 1})
    assert queue.get(id).ratings(METRIC) == {"ann": 0}


def test_with_keep_pii_two_addresses_are_two_reviewers(project):
    queue = ReviewQueue(open_store(Settings(root=project.path, keep_pii=True)))
    ratings = {"ann@a.example.com": 0, "ann@b.example.com": 1}
    assert queue.get(queued(queue, **ratings)).ratings(METRIC) == ratings


def test_a_reviewer_whom_format_1_hashed_stays_one_reviewer(queue):
    id, hashed = queued(queue), "pii_70a842432b"
    queue.save(Label(item=id, reviewer=hashed, scores={METRIC: 0}))
    assert queue.items(pending=True, reviewer="qa@example.com") == []
    queue.label(id, "qa@example.com", {METRIC: 1})
    assert queue.get(id).ratings(METRIC) == {hashed: 1}
