"""What the subcommands share."""

import os
import shutil
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from pytest_uaef.errors import ConfigError
from pytest_uaef.report.text import Line, printable
from pytest_uaef.settings import Settings, load_settings
from pytest_uaef.settings.sources import read_pairs

if TYPE_CHECKING:
    from pytest_uaef.session.outcome import RunOutcome

REF = "a run's name or id, latest, baseline, git:REVISION, or an exported file"

# The `add_argument` of a parser, or of one of its groups.
Add = Callable[..., object]

_CODES = {"red": 31, "green": 32, "yellow": 33, "bold": 1}


def add_verbose(parser: ArgumentParser) -> None:
    parser.add_argument("-v", "--verbose", action="store_true", help="cut nothing short")


def add_by(parser: ArgumentParser) -> None:
    text = "a column for each value of a pytest parameter or dataset column, or each tag"
    parser.add_argument("--by", metavar="NAME", help=text)


def add_keep_pii(add: Add) -> None:
    add("--keep-pii", action="store_true", default=None, help="write personal data unredacted")


def add_scoring_arguments(add: Add, floors: str) -> None:
    """`floors` says what a floor does in this command."""
    add("--adapter", metavar="NAME", help="the traces' format (default: told by their shape)")
    add("-m", "--metric", metavar="NAME", action="append", help="or a dimension; repeatable")
    add("--floor", metavar="METRIC=MIN", action="append", help=f"{floors}; repeatable")
    add("--judge", metavar="SPEC", help="bedrock:MODEL or openai:MODEL")


def add_gate_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--gate", metavar="evidence|threshold|off", help="which drops fail")
    parser.add_argument("--threshold", metavar="PERCENT", help="the drop that counts (default: 5)")
    parser.add_argument(
        "--max-increase",
        metavar="QUANTITY=PERCENT",
        action="append",
        help="fail if cost, tokens or latency rise more; repeatable",
    )


def add_conclusion_arguments(parser: ArgumentParser) -> None:
    """For a command that ends in a new run."""
    add = parser.add_argument
    add("--fail-under", metavar="METRIC=MEAN", action="append", help="for the mean; repeatable")
    add("--run", metavar="NAME", help="name the stored run")
    add("--set-baseline", action="store_true", default=None, help="mark the run if it passes")
    add("--report", metavar="FILE", action="append", help="the suffix picks the format; repeatable")
    add_by(parser)
    add_keep_pii(add)
    add_gate_arguments(parser)
    add_verbose(parser)


def print_outcome(outcome: "RunOutcome", arguments: Namespace) -> int:
    """Print the summary, and give the exit status."""
    write([Line(outcome.title, "bold")])
    write(outcome.lines(width=terminal_width(), full=arguments.verbose))
    outcome.call_hooks()
    return 1 if outcome.failures else 0


def given_settings(arguments: Namespace) -> dict[str, Any]:
    return {name: value for name, value in vars(arguments).items() if name in Settings.model_fields}


def settings_from(arguments: Namespace) -> Settings:
    return load_settings(given_settings(arguments), spelling="--{}")


def pairs(texts: list[str] | None, flag: str) -> dict[str, str]:
    return read_pairs(texts or (), f"{flag}: write NAME=VALUE.")


def metrics_and_floors(arguments: Namespace) -> tuple[list[str], dict[str, float]]:
    try:
        floors = {name: float(text) for name, text in pairs(arguments.floor, "--floor").items()}
    except ValueError:
        raise ConfigError("--floor: write METRIC=MIN, such as tool_success=1.") from None
    return [name.strip() for text in arguments.metric or () for name in text.split(",")], floors


def terminal_width() -> int:
    return max(shutil.get_terminal_size().columns, 80)


def write(lines: Iterable[Line | str]) -> None:
    coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    encoding = sys.stdout.encoding or "utf-8"
    for line in lines:
        text, colour = Line(line) if isinstance(line, str) else line
        text = printable(text).encode(encoding, "backslashreplace").decode(encoding)
        print(f"\x1b[{_CODES[colour]}m{text}\x1b[0m" if colour and coloured else text)
