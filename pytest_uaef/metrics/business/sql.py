"""Finding the agent's query, running it beside the reference, and comparing the rows."""

import json
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import islice, permutations
from pathlib import Path
from typing import Any

from pytest_uaef.errors import ConfigError, DatasetError, describe_exception
from pytest_uaef.files import read_text
from pytest_uaef.metrics.base import TraceLacksData
from pytest_uaef.metrics.business.values import shown
from pytest_uaef.models import AgentTrace, to_plain

Row = tuple[Any, ...]
# The rows, or why there are none.
Result = list[Row] | str
Runner = Callable[[str], Iterable[Sequence[Any]]]

_KEYS = ("sql", "query", "sql_query", "statement")
_NOISE = re.compile(r"'[^']*(?:'|\Z)|\"[^\"]*(?:\"|\Z)|--[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_READS = re.compile(r"[\s(]*(?:select\b|values\s*\(|with\b.{1,500}?\bas\b[\sa-z]*\()", re.I | re.S)
_WRITES = re.compile(
    r"(?:^|[;)])\s*(?:(?:insert|replace|merge)\s+(?:or\s+\w+\s+)?into|delete\s+from"
    r"|update\s+(?:\S+\s+){0,3}set|(?:create|drop|alter|truncate)\s+(?:\w+\s+)?"
    r"(?:table|view|index|trigger|database|schema)|attach|vacuum)\b",
    re.IGNORECASE,
)
_FENCED = re.compile(r"```sql\w*\s(.*?)(?:```|\Z)", re.IGNORECASE | re.DOTALL)
_MOST_ORDERS = 720
_SECONDS_TO_OPEN = 60


def _bare(query: str) -> str:
    """Without comments and quoted text."""
    return _NOISE.sub(" ", query)


def writes(query: str) -> bool:
    """By its words. This makes a verdict, and is no guard."""
    return bool(_WRITES.search(_bare(query)))


def agent_queries(trace: AgentTrace, tool: str | None) -> list[str]:
    """What the agent sent to its tools, or else what it wrote in its answer."""
    sent = [
        text
        for call in trace.tool_calls or ()
        if tool in (None, call.name)
        for key, text in (call.arguments or {}).items()
        if isinstance(text, str) and (tool or key in _KEYS)
        if "sql" in key or _READS.match(_bare(text)) or writes(text)
    ]
    answer = "" if tool else trace.final_answer or ""
    found = sent or _FENCED.findall(answer) or [answer] * bool(_READS.match(_bare(answer)))
    if not found and trace.tool_calls is None:
        raise TraceLacksData("the trace carries no tool calls, and the answer holds no SQL")
    return found


def is_ordered(query: str) -> bool:
    """Whether it has an ORDER BY outside all brackets."""
    depth = 0
    for token in re.findall(r"[()]|\border\s+by\b", _bare(query), re.IGNORECASE):
        depth += (token == "(") - (token == ")")
        if not depth and len(token) > 1:
            return True
    return False


def run_both(
    database: Path | Runner, reference: str, query: str, seconds: float
) -> tuple[list[Row], Result]:
    """The reference's failure is the dataset's fault, and the other's is the agent's."""
    if isinstance(database, Path):
        expected, actual = islice(_on_sqlite(database, [reference, query], seconds), 2)
    else:
        expected, actual = (_through(database, each) for each in (reference, query))
    if isinstance(expected, str):
        raise DatasetError(f"the reference query failed: {expected}. Mend it or the database.")
    return expected, actual


def _through(runner: Runner, query: str) -> Result:
    try:
        return [tuple(map(_cell, row)) for row in runner(query)]
    except Exception as error:
        return describe_exception(error)


def _on_sqlite(path: Path, queries: list[str], seconds: float) -> Iterator[Result]:
    is_script = path.suffix.lower() == ".sql"
    request = {
        "uri": ":memory:" if is_script else f"{path.absolute().as_uri()}?mode=ro",
        "script": read_text(path, ConfigError) if is_script else "",
        "queries": queries,
        "seconds": seconds,
    }
    done = subprocess.run(
        [sys.executable, "-I", "-S", str(Path(__file__).with_name("sql_process.py"))],
        input=json.dumps(request),
        capture_output=True,
        text=True,
        timeout=_SECONDS_TO_OPEN + seconds * len(queries),
    )
    if done.returncode and not done.stderr.startswith("Timeout"):
        cause = done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
        raise ConfigError(f"{path} cannot be queried ({cause}). Give a SQLite file or script.")
    for line in done.stdout.split("\n")[:-1]:
        reply = json.loads(line)
        yield reply if isinstance(reply, str) else [tuple(map(_cell, row)) for row in reply]
    yield from [f"it ran for over {seconds:g} s"] * len(queries)


def _cell(value: Any) -> Any:
    """Sums of floats differ in their last digits with the order of the terms."""
    if isinstance(value, float | Decimal):
        return float(f"{value:.12g}") if abs(float(value)) < 1e12 else value
    return value if value is None or isinstance(value, int | str) else str(to_plain(value))


def _column_orders(expected: list[Row], actual: list[Row]) -> Iterator[Sequence[int]]:
    """The ways to pair the columns, whose names and order are free."""
    wanted, given = ([Counter(c) for c in zip(*rows, strict=True)] for rows in (expected, actual))
    fits = [[at for at, column in enumerate(given) if column == each] for each in wanted]
    groups = list(dict.fromkeys(map(tuple, fits)))
    if any(fits.count(list(group)) != len(group) for group in groups):
        return

    def orders(rest: list[tuple[int, ...]]) -> Iterator[dict[tuple[int, ...], Iterable[int]]]:
        for chosen in permutations(rest[0]):
            yield from (
                {rest[0]: chosen} | more for more in (orders(rest[1:]) if rest[1:] else [{}])
            )

    fixed: dict[tuple[int, ...], Iterable[int]] = {g: g for g in groups if len(g) == 1}
    alike = [group for group in groups if len(group) > 1]
    for choice in islice(orders(alike) if alike else [{}], _MOST_ORDERS):
        taking = {group: iter(chosen) for group, chosen in (fixed | choice).items()}
        yield [next(taking[tuple(each)]) for each in fits]


def difference(expected: list[Row], actual: list[Row], ordered: bool) -> str:
    """How the rows differ, in words. Empty if they are the same."""
    if expected == actual:
        return ""
    if expected and actual and len(expected[0]) != len(actual[0]):
        return f"it returns {len(actual[0])} columns, not {len(expected[0])}"
    wanted, verdict = Counter(expected), ""
    for order in _column_orders(expected, actual) if expected and actual else ():
        arranged = [tuple(row[at] for at in order) for row in actual]
        if Counter(arranged) == wanted:
            if not ordered or arranged == expected:
                return ""
            verdict = "it returns the right rows in the wrong order"
    if verdict:
        return verdict
    given = Counter(actual)
    parts = [f"it returns {len(actual)} rows, not {len(expected)}"] * (len(actual) != len(expected))
    for label, rows in (("missing", wanted - given), ("unexpected", given - wanted)):
        if rows:
            more = f" and {rows.total() - 1} more" if rows.total() > 1 else ""
            parts.append(f"{label} ({', '.join(map(shown, next(iter(rows))))}){more}")
    return "; ".join(parts)
