"""Reading what format 1 stored. `RunRedactor.run` replaces its ids and digests on a new write."""

from typing import Any

# Format 1 had sentences where format 2 has codes.
_STATUS_CODES = {
    "it was killed": "killed",
    "it was interrupted": "interrupted",
    "a worker crashed": "worker_crashed",
    "could not be collected": "collection_error",
    "the judge could not go on": "judge_stopped",
    "cases answered": "interrupted",
    "-x or --maxfail": "max_failures",
    "--lf chose": "last_failed",
    "chosen by id": "chosen_by_id",
    "it left out": "file_left_out",
    "were deselected": "deselected",
    "it is shard": "shard",
    "it scored the traces of": "replay",
}
_OTHER_TEST_FAILED = "its own session failed, through a test that is not shown here"
_PENDING = "it is scored in the background"


def migrate_header(header: dict[str, Any]) -> dict[str, Any]:
    """Add the fields that format 2 has in place of sentences."""
    reason, failures = str(header.get("status_reason") or ""), header.get("failures")
    codes = (code for words, code in _STATUS_CODES.items() if words in reason)
    replayed = reason.partition("it scored the traces of ")[2].removesuffix(" again")
    return header | {
        "format": 1,
        "status_code": next(codes, None),
        "replay_of": replayed or None,
        "other_tests_failed": isinstance(failures, list) and _OTHER_TEST_FAILED in failures,
    }


def migrate_pending_scores(result: Any) -> Any:
    """Mark the scores of a dead letter that were still to come."""
    scores = result.get("scores") if isinstance(result, dict) else None
    for score in scores.values() if isinstance(scores, dict) else ():
        if isinstance(score, dict) and score.get("reasoning") == _PENDING:
            score["code"] = "pending"
    return result
