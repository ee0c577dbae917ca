"""What the judge has used."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class JudgeUsage:
    """`requests` counts replies, unusable ones too, and `cached` answers read from disk.

    `cost` is in US dollars. It is None, in a sum too, when that of any request is unknown.
    """

    requests: int = 0
    cached: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0

    def __add__(self, other: "JudgeUsage") -> "JudgeUsage":
        return JudgeUsage(
            self.requests + other.requests,
            self.cached + other.cached,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            None if self.cost is None or other.cost is None else self.cost + other.cost,
        )

    def __bool__(self) -> bool:
        return bool(self.requests or self.cached)


def summed_usage(stored: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Of the `judge_usage` of some runs. It is empty if none used a judge."""
    used = [JudgeUsage(**each) for each in stored if each]
    return asdict(sum(used, JudgeUsage())) if used else {}
