"""The stored format's version, and reading stored JSON with errors that name the place."""

import json
from typing import Any, TypeVar

from pydantic import ValidationError

from pytest_uaef.errors import DamagedError, StoreError, first_problem
from pytest_uaef.models import (
    Model,
    RunHeader,
    to_plain,
)
from pytest_uaef.models.run import FORMAT
from pytest_uaef.store.format_1 import migrate_header

M = TypeVar("M", bound=Model)


def plain_header(run: RunHeader) -> dict[str, Any]:
    """Every field, defaults too, so that other programs need not know them."""
    return {name: to_plain(getattr(run, name)) for name in RunHeader.model_fields}


def damaged_error(place: object, problem: str) -> StoreError:
    return DamagedError(
        f"{place}: this stored run is damaged ({problem}). "
        "Restore it from version control or a backup, or remove it and use another run."
    )


def parse(text: bytes | str, place: object) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise damaged_error(place, f"not JSON: {error}") from None


def validate_stored(model: type[M], data: Any, place: object) -> M:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise damaged_error(place, first_problem(error)) from None


def migrate(data: Any, place: object) -> dict[str, Any]:
    """Give the fields of a stored header as today's format has them, or refuse a newer one."""
    if not isinstance(data, dict):
        raise damaged_error(place, "expected a JSON object")
    version = data.get("format", 1)
    if version not in (1, FORMAT):
        raise StoreError(
            f"{place}: stored in format {version!r}, and this release reads formats up to "
            f"{FORMAT}. Upgrade pytest-uaef."
        )
    return migrate_header(data) if version == 1 else data
