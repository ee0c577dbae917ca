"""The templates, for the report and for any other page that is built on them."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_environment
from markupsafe import Markup

from pytest_uaef._util.text import pluralize
from pytest_uaef.models.dimensions import dimension
from pytest_uaef.models.trial import function_name
from pytest_uaef.report.table import figures, verdict_of
from pytest_uaef.report.text import printable_lines, short_commit, truncate


@cache
def environment() -> Environment:
    """Every value is escaped, and its control characters are spelt out.

    Extend `base.html`, and import the macros of `parts.html` and `case.html`. For templates in
    another package, take an `overlay` with a loader that falls back on this one's.
    """
    pages = Environment(
        loader=PackageLoader("pytest_uaef.report"),
        autoescape=True,
        finalize=_as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    helpers = truncate, pluralize, dimension, figures, function_name, short_commit, verdict_of
    pages.filters |= {helper.__name__: helper for helper in helpers}
    pages.filters |= {"score": _score, "breakable": _breakable, "source_hash": _source_hash}
    pages.globals["asset"] = _asset
    return pages


def _as_text(value: Any) -> Any:
    return printable_lines(value) if type(value) is str else value


def _breakable(name: str) -> Markup:
    """A long name may wrap after an underscore."""
    return Markup("_<wbr>").join(printable_lines(name).split("_"))


def _score(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


@pass_environment
@cache
def _asset(pages: Environment, name: str) -> Markup:
    assert pages.loader is not None
    return Markup(pages.loader.get_source(pages, name)[0])


def _source_hash(source: str) -> Markup:
    """What a content security policy needs to allow this inline script or style, and no other."""
    return Markup(f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'")
