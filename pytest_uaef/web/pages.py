"""What every page needs: its templates, its paging and the fields that were sent."""

from collections.abc import Sequence
from functools import cache
from math import ceil
from typing import Any, NamedTuple
from urllib.parse import urlencode

from flask import request, url_for
from jinja2 import ChoiceLoader, Environment, PackageLoader, PrefixLoader

from pytest_uaef.report.pages import environment
from pytest_uaef.report.text import printable

Page = tuple[str, int]

PAGE_SIZE = 50


@cache
def _templates() -> Environment:
    shared = environment()
    assert shared.loader is not None
    own = PrefixLoader({"ui": PackageLoader("pytest_uaef.web")})
    return shared.overlay(loader=ChoiceLoader([own, shared.loader]))


def render(name: str, status: int = 200, /, **values: Any) -> Page:
    """`problem` is a message for the top of the page."""
    values = {"url_for": url_for, "request": request, "problem": None} | values
    return _templates().get_template(name).render(values), status


class Paged(NamedTuple):
    """A part of a list. `first` counts from 1, and `previous` and `next` are addresses."""

    items: Sequence[Any]
    first: int
    total: int
    previous: str | None
    next: str | None


def paged(items: Sequence[Any]) -> Paged:
    """The page that the address asks for, or else the nearest."""
    last = max(ceil(len(items) / PAGE_SIZE), 1)
    number = min(max(request.args.get("page", 1, int), 1), last)
    start = (number - 1) * PAGE_SIZE
    previous, following = (
        f"?{urlencode(request.args.to_dict() | {'page': str(n)})}" if 1 <= n <= last else None
        for n in (number - 1, number + 1)
    )
    return Paged(items[start : start + PAGE_SIZE], start + 1, len(items), previous, following)


def has_words(search: str, *texts: str) -> bool:
    """Whether the texts, as they are shown, hold every word of the search."""
    shown = printable(" ".join(texts)).casefold()
    return all(word in shown for word in search.casefold().split())


def form_field(name: str) -> str | None:
    """A browser sends each line break of a text area as CRLF."""
    return request.form.get(name, "").replace("\r\n", "\n").strip() or None
