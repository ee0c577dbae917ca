"""Tokens, time and money, in every provider's spelling."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from pytest_uaef._util.prices import Listing, list_price
from pytest_uaef.adapters.values import Data, as_dict, first
from pytest_uaef.models import AgentTrace, Message, Usage

_INPUT = (
    *("input_tokens", "prompt_tokens", "inputTokens", "input", "promptTokens"),
    *("prompt_token_count", "promptTokenCount", "request_tokens", "prompt"),
)
_OUTPUT = (
    *("output_tokens", "completion_tokens", "outputTokens", "output", "completionTokens"),
    *("candidates_token_count", "candidatesTokenCount", "response_tokens", "completion"),
)
_DETAILS = ("prompt_tokens_details", "input_tokens_details", "input_token_details")
_CACHE_READ = (
    *("cached_tokens", "cache_read", "cache_read_tokens", "cacheReadInputTokens"),
    *("cache_read_input_tokens", "cache_read.input_tokens", "prompt_details.cache_read"),
    *("input_cache_read", "input_cached_tokens", "cached_content_token_count"),
)
_CACHE_WRITE = (
    *("cache_creation_input_tokens", "cache_write_tokens", "cacheWriteInputTokens"),
    *("cache_write_input_tokens", "cache_creation.input_tokens", "prompt_details.cache_write"),
    *("input_cache_creation", "cache_creation"),
)


@dataclass(slots=True)
class Spend:
    """What one piece of work took. `input_tokens` includes the cached ones."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read: int = 0
    cache_write: int = 0
    cost: float | None = None
    latency: float | None = None
    model: str | None = None
    of_one_turn: bool = True
    paid_elsewhere: bool = False

    @property
    def has_tokens(self) -> bool:
        return self.input_tokens is not None or self.output_tokens is not None


def read_usage(usage: Any, *, cache_included: bool = False) -> Spend | None:
    """A usage record, or None if it counts nothing.

    Converse and Anthropic count cached tokens apart from the input, though not once they are
    span attributes: `cache_included` says so. A total, where there is one, settles it.
    """
    if not isinstance(usage, dict):
        return None
    taken, given = _count(first(usage, *_INPUT)), _count(first(usage, *_OUTPUT))
    if not taken and not given:
        return None
    flat = usage | as_dict(first(usage, *_DETAILS))
    read, written = (_count(first(flat, *keys)) or 0 for keys in (_CACHE_READ, _CACHE_WRITE))
    spend = Spend(taken, given, read, written, cost=amount(usage.get("cost")))
    if taken is None or given is None:
        return spend
    total, cached = _count(first(usage, "total_tokens", "totalTokens", "total")), read + written
    if total == taken + given and cached <= taken:
        return spend
    if "input" in usage:
        spend.input_tokens, spend.output_tokens = _bucket(usage, "input"), _bucket(usage, "output")
    elif total == taken + given + cached or (
        not cache_included and ("inputTokens" in usage or "cache_read_input_tokens" in usage)
    ):
        spend.input_tokens = taken + cached
    elif thoughts := _count(first(usage, "thoughts_token_count", "thoughtsTokenCount")):
        spend.output_tokens = given + thoughts
    return spend


def _bucket(usage: Data, side: str) -> int:
    """Langfuse splits each side into parts that do not overlap."""
    return sum(_count(value) or 0 for key, value in usage.items() if side in key)


def _count(value: Any) -> int | None:
    return None if value is None or isinstance(value, dict) else int(value)


def amount(value: Any) -> float | None:
    return None if value is None or isinstance(value, dict) else float(value)


def total(values: Iterable[Any]) -> Any:
    """The sum of the known values, or None if none is known."""
    known = [value for value in values if value is not None]
    return sum(known) if known else None


def usage_of(timeline: list[Message | Spend], model: str | None) -> Data:
    """The usage fields of a trace. `model` prices the work that names none."""
    turns: list[list[Spend]] = [[]]
    asked = False
    for item in timeline:
        if isinstance(item, Spend):
            turns[-1].append(item)
        elif item.role == "user":
            if asked:
                turns.append([])
            asked = True
    spends = [spend for turn in turns for spend in turn]
    if not spends:
        return {}
    for spend in spends:
        if spend.cost is None and not spend.paid_elsewhere:
            spend.cost = price(spend, spend.model or model)
    usage = _sum(spends)
    by_turn = [_sum([spend for spend in turn if spend.of_one_turn]) for turn in turns]
    if len(turns) > 1 and any(value is not None for each in by_turn for value in each.values()):
        usage["turn_usage"] = [Usage(**each) for each in by_turn]
    return usage


def _sum(spends: list[Spend]) -> Data:
    sums = {name: total(getattr(spend, name) for spend in spends) for name in Usage.model_fields}
    # The price of some of the tokens is not the cost.
    if any(
        spend.has_tokens and spend.cost is None and not spend.paid_elsewhere for spend in spends
    ):
        sums["cost"] = None
    return sums


def price(spend: Spend, model: str | None) -> float | None:
    """The list price of the tokens in US dollars."""
    if not model or spend.input_tokens is None or spend.output_tokens is None:
        return None
    # A Bedrock id is found only under its provider, and a router puts the provider in front.
    names = model, model.rpartition("/")[2]
    return list_price(
        tuple(Listing(name, provider) for name in names for provider in (None, "aws")),
        input_tokens=spend.input_tokens,
        output_tokens=spend.output_tokens,
        cache_read_tokens=spend.cache_read,
        cache_write_tokens=spend.cache_write,
    )


def estimate_cost(trace: AgentTrace) -> float | None:
    """The trace's own cost, else its tokens at its model's list price, else None.

    Adapters already price what they read, call by call. This is for traces built by hand.
    """
    if trace.cost is not None:
        return trace.cost
    return price(Spend(trace.input_tokens, trace.output_tokens), trace.model)
