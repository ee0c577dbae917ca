"""Reading recorded traces from files."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from os import PathLike
from pathlib import Path
from typing import Any

from pytest_uaef.adapters import formats, spans
from pytest_uaef.adapters.bodies import MAX_BYTES, as_one, documents, to_text
from pytest_uaef.adapters.objects import to_builtin
from pytest_uaef.adapters.registry import (
    Adapter,
    AdapterSpec,
    added_adapter_for,
    is_custom,
    read_built_in,
    resolve_adapter,
    to_trace,
    translate_errors,
)
from pytest_uaef.adapters.values import Stream, as_list
from pytest_uaef.errors import TraceError
from pytest_uaef.models import AgentTrace

StrPath = str | PathLike[str]


def load_trace(*paths: StrPath, adapter: AdapterSpec = None) -> AgentTrace:
    """Read one run from a file, or from several that each hold a part, such as spans and logs.

    A file is JSON, JSON Lines or server-sent events, and may be gzipped.
    """
    chosen = resolve_adapter(adapter)
    parts = [as_one(found) for found in _read_all(paths)]
    with _naming(*paths):
        data = parts[0]
        if len(parts) > 1:
            kind = Stream if all(isinstance(part, Stream) for part in parts) else list
            data = kind(item for part in parts for item in as_list(part))
        chosen = chosen or added_adapter_for(data)
        return to_trace(data, chosen) if is_custom(chosen) else _read(data, chosen)


def load_traces(*paths: StrPath, adapter: AdapterSpec = None) -> list[AgentTrace]:
    """Read every conversation in some files. Spans are pooled, and come after the rest.

    An adapter of your own is given each JSON document: a whole file, or a line of one.
    """
    chosen = resolve_adapter(adapter)
    traces: list[AgentTrace] = []
    pooled: dict[StrPath, Any] = {}
    for path, found in zip(paths, _read_all(paths), strict=True):
        with _naming(path), translate_errors(data := as_one(found)):
            if is_custom(own := chosen or added_adapter_for(found[0])):
                traces += [to_trace(document, own) for document in found]
            elif not chosen and (own := added_adapter_for(data)):
                traces.append(to_trace(data, own))
            elif formats.is_export(data):
                pooled[path] = data
            else:
                traces += [_read(part, chosen) for part in formats.conversations(data)]
    if pooled:
        with _naming(*pooled), translate_errors(exports := list(pooled.values())):
            traces += [_read(session, chosen) for session in spans.sessions(exports)]
    return traces


def _read(data: Any, adapter: Adapter | None) -> AgentTrace:
    return read_built_in(data, adapter.name if adapter else None)


@contextmanager
def _naming(*paths: StrPath) -> Iterator[None]:
    try:
        yield
    except TraceError as error:
        raise TraceError(f"{', '.join(map(str, paths))}: {error}") from None


def _read_all(paths: tuple[StrPath, ...]) -> Iterator[list[Any]]:
    if not paths:
        raise TraceError("No trace file was named. Give the path of at least one.")
    for path in paths:
        with _naming(path):
            found = documents(to_text(_content(Path(path))))
            if not found:
                raise TraceError("The file is empty. Record the run again.")
            # The size of the file is limit enough, but the depth is still to be checked.
            found = [to_builtin(document, counted=False) for document in found]
        yield found


def _content(path: Path) -> bytes:
    with opened_file(path) as file:
        return file.read(MAX_BYTES + 1)


@contextmanager
def opened_file(path: Path) -> Iterator[BufferedIOBase]:
    """A trace file, unzipped if need be. A failure to read it is a `TraceError`."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            yield file
    except FileNotFoundError:
        raise TraceError("There is no such file. Check the path.") from None
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or "it is not a whole gzip file"
        raise TraceError(f"The file cannot be read: {cause}.") from None
