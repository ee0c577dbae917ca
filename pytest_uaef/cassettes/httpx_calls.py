"""Model calls through httpx or httpx2, which the OpenAI, Anthropic and Google SDKs use."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

from pytest_uaef.cassettes.cassette import Cassette, Sent
from pytest_uaef.cassettes.current import Finder
from pytest_uaef.cassettes.keys import NO_KEY
from pytest_uaef.cassettes.requests import is_model_path, model_request
from pytest_uaef.cassettes.responses import CONTENT_TYPES, encode
from pytest_uaef.cassettes.texts import Plain
from pytest_uaef.errors import CassetteError

_NO_KEY = "This request is not played back from a cassette, and there is no API key to send it."
_ENCODINGS = ("content-encoding", "content-length", "transfer-encoding")


class Transport:
    """Stands before a client's own transport, sync or async. `httpx` is the client's package."""

    def __init__(self, httpx: Any, inner: Any, find: Finder) -> None:
        self._httpx, self._inner, self._find = httpx, inner, find

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)

    def handle_request(self, request: Any) -> Any:
        try:
            if _may_call_model(request):
                request.read()
            call, response = self._begin(request)
            if response is not None or call is None:
                return self._inner.handle_request(request) if response is None else response
            with call[0].sending(call[1]) as sent:
                response = self._inner.handle_request(request)
                try:
                    response.read()
                finally:
                    response.close()
                return self._answered(response, sent)
        except CassetteError as error:
            return self._refusal(400, str(error))

    async def handle_async_request(self, request: Any) -> Any:
        try:
            if _may_call_model(request):
                await request.aread()
            call, response = self._begin(request)
            if response is not None:
                return response
            if call is None:
                return await self._inner.handle_async_request(request)
            with call[0].sending(call[1]) as sent:
                response = await self._inner.handle_async_request(request)
                try:
                    await response.aread()
                finally:
                    await response.aclose()
                return self._answered(response, sent)
        except CassetteError as error:
            return self._refusal(400, str(error))

    def _begin(self, request: Any) -> tuple[tuple[Cassette, Plain] | None, Any]:
        """Give the call to record, if it is one, and the response, if nothing is to be sent."""
        asked = _may_call_model(request) and model_request(request.url.path, request.content)
        cassette = self._find() if asked else None
        if asked and cassette and (played := cassette.play(asked)):
            headers = {"content-type": CONTENT_TYPES[played["format"]]}
            return None, self._response(200, headers, encode(played))
        # Such as OpenAI Agents' upload of its traces, which it would skip without a key.
        if any(NO_KEY in value for value in request.headers.values()):
            return None, self._refusal(401, _NO_KEY)
        return (cassette, asked) if asked and cassette else None, None

    def _answered(self, response: Any, sent: Sent) -> Any:
        if response.is_success:
            sent.content_type = response.headers.get("content-type", "")
            sent.content = response.content
        headers = [each for each in response.headers.multi_items() if each[0] not in _ENCODINGS]
        return self._response(response.status_code, headers, [response.content])

    def _response(self, status: int, headers: Any, chunks: list[bytes]) -> Any:
        return self._httpx.Response(status, headers=headers, stream=_stream(self._httpx, chunks))

    def _refusal(self, status: int, message: str) -> Any:
        """SDKs wait and retry after an exception, but not after this."""
        error = {"code": status, "type": "cassette_error", "message": message.partition("\n")[0]}
        body = encode({"format": "json", "body": {"error": error}})
        return self._response(status, {"content-type": CONTENT_TYPES["json"]}, body)


def _may_call_model(request: Any) -> bool:
    return request.method == "POST" and is_model_path(request.url.path)


def _stream(httpx: Any, chunks: list[bytes]) -> Any:
    class Chunks(httpx.ByteStream):  # type: ignore[misc]
        def __iter__(self) -> Iterator[bytes]:
            return iter(chunks)

        async def __aiter__(self) -> AsyncIterator[bytes]:
            for chunk in chunks:
                yield chunk

    return Chunks(b"")
