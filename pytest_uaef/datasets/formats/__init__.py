"""Other tools' rows, told by their keys and rewritten in our columns."""

from pydantic import ValidationError

from pytest_uaef.datasets.formats import adk, bedrock
from pytest_uaef.datasets.row import Row
from pytest_uaef.errors import DatasetError, first_problem

_FORMATS = (("an ADK eval case", adk), ("a Bedrock evaluation record", bedrock))


def translate(row: Row) -> list[Row]:
    for name, module in _FORMATS:
        if module.matches(row.cells):
            try:
                return [Row(row.place, cells) for cells in module.to_rows(row.cells)]
            except ValidationError as error:
                raise DatasetError(
                    f"{row.place}: {first_problem(error)}. Fix it to be {name}."
                ) from None
    return [row]
