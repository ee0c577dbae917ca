"""Bedrock's model calls through botocore, taken before they are signed or retried."""

from collections.abc import Callable
from inspect import iscoroutinefunction
from io import BytesIO
from typing import Any
from urllib.parse import urlsplit

from pytest_uaef.cassettes.current import Finder
from pytest_uaef.cassettes.requests import is_model_path, model_request
from pytest_uaef.cassettes.responses import CONTENT_TYPES, encode


def make_request(
    find: Finder, send: Callable[..., Any], endpoint: Any, operation: Any, request: Any
) -> Any:
    """Take the place of `Endpoint.make_request`, which `send` is."""
    path = urlsplit(request["url"]).path
    is_bedrock = operation.service_model.service_name == "bedrock-runtime"
    if not (is_bedrock and is_model_path(path) and (cassette := find())):
        return send(endpoint, operation, request)
    if iscoroutinefunction(endpoint._send_request):
        cassette.fail("Cassettes cannot record aiobotocore's calls. Use boto3, or turn them off.")
    if hasattr(request["body"], "read"):
        request["body"] = request["body"].read()
    if (asked := model_request(path, request["body"])) is None:
        cassette.fail(f"Cassettes record only JSON, which this {operation.name} request is not.")
    if played := cassette.play(asked):
        headers = {"content-type": CONTENT_TYPES[played["format"]]}
        return _parsed(operation, request["url"], headers, b"".join(encode(played)))
    with cassette.sending(asked) as sent:
        http, parsed = send(endpoint, operation, request)
        if http.status_code >= 300:
            return http, parsed
        sent.content_type, sent.content = http.headers.get("content-type", ""), http.content
    return _parsed(operation, request["url"], http.headers, http.content)


def _parsed(operation: Any, url: str, headers: Any, content: bytes) -> tuple[Any, Any]:
    from botocore.awsrequest import AWSResponse
    from botocore.endpoint import convert_to_response_dict
    from botocore.parsers import create_parser
    from urllib3 import HTTPResponse

    http = AWSResponse(url, 200, headers, HTTPResponse(BytesIO(content), preload_content=False))
    parser = create_parser(operation.metadata["protocol"])
    parsed = parser.parse(convert_to_response_dict(http, operation), operation.output_shape)
    parsed["ResponseMetadata"]["RetryAttempts"] = 0
    return http, parsed
