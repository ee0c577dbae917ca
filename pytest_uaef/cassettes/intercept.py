"""The places where SDKs are changed while cassettes are on."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial, wraps
from inspect import iscoroutinefunction
from typing import Any

from pytest_uaef.cassettes.boto_calls import make_request
from pytest_uaef.cassettes.current import Finder
from pytest_uaef.cassettes.httpx_calls import Transport
from pytest_uaef.cassettes.imports import when_imported
from pytest_uaef.cassettes.keys import NO_KEY

_SIGNERS = (
    "anthropic.lib.bedrock._auth",
    "anthropic._cloud_clients.aws._auth",
    "anthropic._cloud_clients.bedrock._client",
    "anthropic._cloud_clients.bedrock._mantle",
)


@contextmanager
def intercepting(find: Finder, *, offline: bool) -> Iterator[None]:
    """Give each model call to the cassette that `find` names. `offline` ones need no login."""
    with ExitStack() as undo:
        patches = _Patches(find, undo, offline=offline)
        changes = {
            "httpx": patches.httpx,
            "httpx2": patches.httpx,
            "botocore.endpoint": patches.botocore,
            "google.genai._api_client": patches.google,
        }
        with when_imported(changes | dict.fromkeys(_SIGNERS if offline else (), patches.signer)):
            yield


class _Patches:
    def __init__(self, find: Finder, undo: ExitStack, *, offline: bool) -> None:
        self._find, self._undo, self._offline = find, undo, offline

    def httpx(self, module: Any) -> None:
        def transport(original: Any, *arguments: Any) -> Transport:
            return Transport(module, original(*arguments), self._find)

        for client in (module.Client, module.AsyncClient):
            self._wrap(client, "_transport_for_url", transport)

    def botocore(self, module: Any) -> None:
        self._wrap(module.Endpoint, "make_request", partial(make_request, self._find))

    def google(self, module: Any) -> None:
        # It prefers aiohttp where that is installed, but has an httpx client too.
        self._wrap(module.BaseApiClient, "_use_aiohttp", _only_without_httpx)
        for name in ("_access_token", "_async_access_token") if self._offline else ():
            self._answer(module.BaseApiClient, name, NO_KEY)

    def signer(self, module: Any) -> None:
        self._answer(module, "get_auth_headers", {"Authorization": NO_KEY})

    def _wrap(self, owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
        original = getattr(owner, name)
        self._undo.callback(setattr, owner, name, original)
        setattr(owner, name, wraps(original)(lambda *a, **k: wrapper(original, *a, **k)))

    def _answer(self, owner: Any, name: str, value: Any) -> None:
        """Let a function, if this version has it, give `value` where a cassette is in use."""

        async def later() -> Any:
            return value

        def wrapper(original: Any, *arguments: Any, **options: Any) -> Any:
            if self._find() is None:
                return original(*arguments, **options)
            return later() if iscoroutinefunction(original) else value

        if hasattr(owner, name):
            self._wrap(owner, name, wrapper)


def _only_without_httpx(original: Callable[[Any], bool], client: Any) -> bool:
    # The httpx client is None only under mutual TLS.
    return getattr(client, "_async_httpx_client", True) is None and original(client)
