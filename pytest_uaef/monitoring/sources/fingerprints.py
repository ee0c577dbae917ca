"""Recognising a file's content. The digests are stored, so no redacted value goes into one."""

import re
from contextlib import suppress
from typing import Any

from pytest_uaef.adapters import formats, resolve_adapter, to_trace
from pytest_uaef.adapters.bodies import as_one, documents, to_text
from pytest_uaef.adapters.registry import added_adapter_for, is_custom, translate_errors
from pytest_uaef.errors import TraceError
from pytest_uaef.models import digest, to_json
from pytest_uaef.monitoring.buffer import ConversationBuffer
from pytest_uaef.monitoring.spans import split_export


def fingerprint(data: Any, buffer: ConversationBuffer, *, is_whole: bool = True) -> str:
    """Digest a record, an export of spans or a stream. One line may be only a piece of a stream."""
    if is_export(data, buffer) and all(ids := [name for name, _ in split_export(data, "")]):
        return digest(ids)
    if has_own_adapter(data, buffer) or is_record(data):
        # In a list, so that it never equals format 1's digest of the same record.
        return digest([buffer.redacted(data)])
    # Redaction misses a value that events split or hold apart from its label. So a stream is
    # joined first, and what cannot be joined loses its digits.
    if is_whole:
        with suppress(Exception):  # Reading it will say why.
            return digest(buffer.redacted(to_trace(data, buffer.adapter)))
    return digest(re.sub(r"\d", "0", to_json(buffer.redacted(data))))


def fingerprint_line(line: bytes, buffer: ConversationBuffer) -> str:
    try:
        return fingerprint(as_one(documents(to_text(line))), buffer, is_whole=False)
    except TraceError:
        return digest(len(line))


def has_own_adapter(data: Any, buffer: ConversationBuffer) -> bool:
    return is_custom(resolve_adapter(buffer.adapter) or added_adapter_for(data))


def is_export(data: Any, buffer: ConversationBuffer) -> bool:
    with translate_errors(data):
        return not has_own_adapter(data, buffer) and formats.is_export(data)


def is_record(data: Any) -> bool:
    """Tell whether it is a run or a turn in itself, and not a piece of a stream."""
    return format_of([data]) is formats.RECORDS


def format_of(data: Any) -> formats.Format | None:
    with suppress(TraceError), translate_errors(data):
        return formats.format_of(data)
    return None
