"""Which HTTP requests are model calls, and what of them a cassette keeps."""

import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from pytest_uaef.cassettes.texts import Plain
from pytest_uaef.models import digest

# Other services have such paths too, so the body must also name a model and an input.
_OPENAI_OR_ANTHROPIC = re.compile(
    r"/(?:completions|responses(?:/compact|/input_tokens)?|embeddings|moderations"
    r"|messages(?:/count_tokens)?|interactions)$"
)
_INPUTS = ("messages", "input", "prompt", "previous_response_id")
_GOOGLE_OR_BEDROCK = re.compile(
    r":(?:generateContent|streamGenerateContent|countTokens|embedContent|batchEmbedContents)$"
    r"|/publishers/.+:(?:predict|rawPredict|streamRawPredict)$"
    r"|/model/.+/(?:converse(?:-stream)?|invoke(?:-with-response-stream)?|count-tokens)$"
)
_FILE = re.compile(r"data:[\w/+.;=-]*;base64,[\w+/=\s-]+|[A-Za-z0-9+/_-]{1000,}={0,2}")
# Shorter base64 looks like any word, so only its place shows that it is a file.
_BASE64 = re.compile(r"[A-Za-z0-9+/_\n-]+={0,2}\n?")
_FILE_KEYS = ("bytes", "file_data")
_BESIDE_DATA = ("media_type", "mimeType", "mime_type", "format")


def is_model_path(path: str) -> bool:
    return bool(_OPENAI_OR_ANTHROPIC.search(path) or _GOOGLE_OR_BEDROCK.search(path))


def model_request(path: str, body: bytes | str) -> Plain | None:
    """Give a POST as data, or None if it is no model call. A file in it becomes a digest."""
    try:
        fields = json.loads(body)
    except (ValueError, RecursionError):
        return None
    if not isinstance(fields, dict):
        return None
    names_model = "model" in fields and any(name in fields for name in _INPUTS)
    if not (_GOOGLE_OR_BEDROCK.search(path) or (names_model and is_model_path(path))):
        return None
    # OpenAI Agents makes one up for each run, and it does not change the answer.
    fields.pop("prompt_cache_key", None)
    return {"path": unquote(path), "body": _without_files(fields)}


def _without_files(node: Any, pattern: re.Pattern[str] = _FILE) -> Any:
    if isinstance(node, dict):
        has_data = node.get("type") != "text" and any(key in node for key in _BESIDE_DATA)
        keys = (*_FILE_KEYS, "data") if has_data else _FILE_KEYS
        return {k: _without_files(v, _BASE64 if k in keys else _FILE) for k, v in node.items()}
    if isinstance(node, list):
        return list(map(_without_files, node))
    is_file = isinstance(node, str) and (_FILE.fullmatch(node) or pattern.fullmatch(node))
    return f"[file {digest(node)}]" if is_file else node


def made_up_ids(request: Plain) -> Iterator[str]:
    """Gemini's tool calls may have no id, and frameworks then give them a random one."""
    contents = request["body"].get("contents")
    for content in contents if isinstance(contents, list) else ():
        for part in content.get("parts") or () if isinstance(content, dict) else ():
            for name in ("functionCall", "functionResponse"):
                if isinstance(call_id := (part.get(name) or {}).get("id"), str):
                    yield call_id
