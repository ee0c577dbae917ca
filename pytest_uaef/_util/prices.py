"""List prices, from the data that genai-prices ships. It is slow to import, so that waits."""

from functools import lru_cache
from typing import Any, NamedTuple


class Listing(NamedTuple):
    """Where the price list may have a model."""

    model: str
    provider_id: str | None = None
    provider_api_url: str | None = None


def list_price(listings: tuple[Listing, ...], **tokens: int) -> float | None:
    """US dollars by the first listing that exists. `tokens` are genai-prices' counts."""
    if (found := _first_listed(listings)) is None:
        return None
    from genai_prices import Usage

    try:
        return float(found.model.calc_price(Usage(**tokens), found.provider).total_price)
    except ValueError:  # The counts contradict each other.
        return None


@lru_cache(maxsize=256)
def _first_listed(listings: tuple[Listing, ...]) -> Any:
    from genai_prices import Usage, calc_price

    for model, *seller in listings:
        given: dict[str, Any] = dict(zip(Listing._fields[1:], seller, strict=True))
        try:
            return calc_price(Usage(), model, **given)
        except (LookupError, ValueError):
            continue
    return None
