"""The name under which a reviewer's labels are stored."""

import pytest

from pytest_uaef.review import Label, ReviewError
from tests.review.making import METRIC, queued


def test_an_email_address_is_stored_as_its_first_part(queue, project):
    id = queued(queue)
    queue.label(id, "QA@example.com", {METRIC: 0})
    queue.label(id, "qa", {METRIC: 1})
    assert queue.get(id).ratings(METRIC) == {"qa": 1}
    assert ("example.com" in project.files(), "pii_" in project.files()) == (False, False)


@pytest.mark.parametrize("name", ["555-123-4567", "555-123-4567@example.com"])
def test_a_name_that_is_all_personal_data_is_refused(queue, name):
    with pytest.raises(ReviewError, match="personal data"):
        queue.label(queued(queue), name, {METRIC: 1})


def test_a_reviewer_whom_format_1_hashed_stays_one_reviewer(queue):
    id, hashed = queued(queue), "pii_70a842432b"
    queue.save(Label(item=id, reviewer=hashed, scores={METRIC: 0}))
    assert queue.items(pending=True, reviewer="qa@example.com") == []
    queue.label(id, "qa@example.com", {METRIC: 1})
    assert queue.get(id).ratings(METRIC) == {hashed: 1}
