"""AWS clients. boto3 is imported only when one is made."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from pytest_uaef._util.forks import ForkSafeLock
from pytest_uaef.errors import StoreError

DEFAULT_REGION = "us-east-1"

_LOG_IN = "Log in, or set AWS_PROFILE or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
_REFUSED_CREDENTIALS = (
    "ExpiredToken",
    "Invalid(Client)?Token",
    "InvalidAccessKeyId",
    "UnrecognizedClient",
    "(Invalid)?Signature",
)

_POOL_SIZE = 256

_making, _sharing = ForkSafeLock(), ForkSafeLock()


def client(service: str, region: str | None = None, **config: Any) -> Any:
    """A thread-safe client. `config` holds botocore's `Config` options.

    The region is the given one, else the environment's or the profile's, else UAEF's default.
    """
    import boto3
    from botocore.config import Config

    # Clients may be shared between threads, but may not be made in two at once.
    with _making:
        session = boto3.Session(region_name=region or os.environ.get("AWS_REGION") or None)
        chosen = session.region_name or DEFAULT_REGION
        return session.client(service, region_name=chosen, config=Config(**config))


def shared_client(
    service: str,
    region: str | None,
    timeout: float = 60,
    *,
    attempts: int | None = None,
    token: str | None = None,
) -> Any:
    """A client that is kept until the `AWS_*` variables change, or the process forks.

    `attempts` is by default AWS's own setting. A `token` is sent in place of a signature.
    """
    variables = frozenset(item for item in os.environ.items() if item[0].startswith("AWS_"))
    with _sharing:
        return _kept_client(service, region, timeout, attempts, token, (variables, os.getpid()))


@lru_cache(maxsize=32)
def _kept_client(
    service: str,
    region: str | None,
    timeout: float,
    attempts: int | None,
    token: str | None,
    _identity: object,
) -> Any:
    from botocore import UNSIGNED

    made = client(
        service,
        region,
        connect_timeout=min(timeout, 10),
        read_timeout=timeout,
        retries={"mode": "standard", **({"total_max_attempts": attempts} if attempts else {})},
        max_pool_connections=_POOL_SIZE,
        tcp_keepalive=True,
        signature_version=UNSIGNED if token else None,
    )

    def authorise(request: Any, **_: Any) -> None:
        request.headers["Authorization"] = f"Bearer {token}"

    if token:
        made.meta.events.register("before-send", authorise)
    return made


@contextmanager
def translate_errors(place: str, hints: Mapping[str, str]) -> Iterator[None]:
    """Turn AWS's errors into a `StoreError`. `hints` are found by the start of the error's code."""
    from botocore import exceptions

    try:
        yield
    except exceptions.ClientError as error:
        code = error_code(error)
        known = dict.fromkeys(_REFUSED_CREDENTIALS, _LOG_IN) | dict(hints)
        hint = next((hint for start, hint in known.items() if re.match(start, code)), "")
        said = error.response.get("Error", {}).get("Message", "").rstrip(".")
        raise StoreError(f"{place}: {code} ({said}). {hint}".rstrip()) from None
    except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
        raise StoreError(f"{place}: {error}. Check the network and the region.") from None
    except (exceptions.ParamValidationError, exceptions.InvalidRegionError) as error:
        raise StoreError(f"{place}: {' '.join(str(error).split())} Fix the setting.") from None
    except exceptions.BotoCoreError as error:
        hint = _LOG_IN if re.search("Credential|Profile|SSO|Token", type(error).__name__) else ""
        raise StoreError(f"{place}: {str(error).rstrip('.')}. {hint}".rstrip()) from None


def error_code(error: Any) -> str:
    return str(error.response.get("Error", {}).get("Code", ""))


def call(method: Any, *expected: str, **arguments: Any) -> Any:
    """The reply to a request, or None if it fails with one of the `expected` codes."""
    from botocore.exceptions import ClientError

    try:
        return method(**arguments)
    except ClientError as error:
        if error_code(error) in expected:
            return None
        raise
