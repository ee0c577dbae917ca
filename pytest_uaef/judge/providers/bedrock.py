"""Amazon Bedrock's Converse API."""

import json
import os
from typing import Any, ClassVar

from pytest_uaef._util import aws
from pytest_uaef._util.caching import cached_property
from pytest_uaef._util.prices import Listing
from pytest_uaef.errors import describe_exception
from pytest_uaef.judge.errors import DeniedError, JudgeError, UnavailableError
from pytest_uaef.judge.providers.base import Reply, Request
from pytest_uaef.judge.providers.hosted import NO_TEMPERATURE, TOO_LONG, HostedModel
from pytest_uaef.settings.judge import JudgeSettings

TOOL = "give_answer"
NO_FORCED_TOOL = "sent without a forced tool"
NO_TOOLS = "sent without tools"

_ENDPOINT_VARIABLES = ("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "AWS_ENDPOINT_URL")
_WAYS_FORWARD = """Choose one:
  - sign in to AWS (aws sso login, AWS_PROFILE, access keys or AWS_BEARER_TOKEN_BEDROCK);
  - use another server: --uaef-judge=openai:MODEL, with UAEF_LLM_BASE_URL;
  - use only verdicts cached earlier: UAEF_JUDGE_CACHE=only;
  - return a ScriptedJudge from the uaef_judge fixture, or leave out the judged metrics."""


class Bedrock(HostedModel):
    service = "bedrock"
    denial_hint = (
        "Check the model id, the region, and that your credentials are current and allow "
        "bedrock:InvokeModel."
    )
    fallbacks: ClassVar = {
        NO_TEMPERATURE: "temperature",
        NO_FORCED_TOOL: "tool_?choice|forced tool",
        NO_TOOLS: "tool",
    }

    def __init__(self, model: str, settings: JudgeSettings, region: str | None, cap: int) -> None:
        super().__init__(model, settings)
        self._region = region
        self._cap = cap
        # What a stand-in said must never be taken for Bedrock's verdict.
        if endpoint := next(filter(None, map(os.environ.get, _ENDPOINT_VARIABLES)), None):
            self.cache_scope = f"{self.cache_scope} {endpoint.rstrip('/')}"

    @cached_property
    def _client(self) -> Any:
        # CI writes an unset secret as an empty one, which botocore would send as the token.
        is_blank = os.environ.get("AWS_BEARER_TOKEN_BEDROCK") == ""
        return aws.client(
            "bedrock-runtime",
            self._region,
            retries={"total_max_attempts": 1},
            max_pool_connections=self._cap,
            connect_timeout=self.connect_timeout,
            read_timeout=self.read_timeout,
            parameter_validation=False,
            **({"signature_version": "v4"} if is_blank else {}),
        )

    def check(self) -> None:
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            client = self._client
            if not os.environ.get("AWS_BEARER_TOKEN_BEDROCK"):
                # Signing resolves the credentials, and sends nothing to Bedrock.
                client.generate_presigned_url("converse", {"modelId": self.model})
        except (BotoCoreError, ClientError, ValueError) as error:
            raise self._unusable(error) from None

    def _unusable(self, error: Exception) -> DeniedError:
        return DeniedError(
            f"The judge {self.identity} needs AWS credentials, and none can be used "
            f"({describe_exception(error)}). {_WAYS_FORWARD}"
        )

    def _listings(self) -> tuple[Listing, ...]:
        return (Listing(self.model, "aws"),)

    def _post(self, request: Request, fallbacks: set[str]) -> Reply:
        from botocore import exceptions

        try:
            return _reply(self._client.converse(**self._arguments(request, fallbacks)))
        except exceptions.ClientError as error:
            sent = error.response["ResponseMetadata"]
            reason = "{Code}: {Message}".format_map(error.response["Error"])
            raise self._failure(sent["HTTPStatusCode"], reason, sent["HTTPHeaders"]) from None
        except (
            exceptions.ConnectionError,
            exceptions.HTTPClientError,
            exceptions.IncompleteReadError,
        ) as error:
            raise UnavailableError(f"The judge {self.identity} is out of reach: {error}.") from None
        except exceptions.BotoCoreError as error:
            raise self._unusable(error) from None

    def _arguments(self, request: Request, fallbacks: set[str]) -> dict[str, Any]:
        arguments: dict[str, Any] = {
            "modelId": self.model,
            "messages": [{"role": "user", "content": [{"text": request.prompt}]}],
            "inferenceConfig": {"maxTokens": self.settings.max_tokens},
        }
        if request.system:
            arguments["system"] = [{"text": request.system}]
        if NO_TEMPERATURE not in fallbacks:
            arguments["inferenceConfig"]["temperature"] = self.settings.temperature
        # A tool's input can only be an object.
        if request.schema and request.schema.get("type") == "object" and NO_TOOLS not in fallbacks:
            tool = {
                "name": TOOL,
                "description": "Hand in your answer.",
                "inputSchema": {"json": request.schema},
            }
            forced = {} if NO_FORCED_TOOL in fallbacks else {"toolChoice": {"tool": {"name": TOOL}}}
            arguments["toolConfig"] = {"tools": [{"toolSpec": tool}], **forced}
        return arguments


def _reply(response: dict[str, Any]) -> Reply:
    stop = response.get("stopReason")
    if stop == "model_context_window_exceeded":
        raise JudgeError(f"The judge's context window is full. {TOO_LONG}")
    blocks = response.get("output", {}).get("message", {}).get("content", [])
    # Two calls are joined too, and then fail as JSON: neither is picked.
    calls = [json.dumps(block["toolUse"].get("input")) for block in blocks if "toolUse" in block]
    text = "".join(calls or [block["text"] for block in blocks if "text" in block])
    usage = response.get("usage", {})
    unfinished = None if stop in ("end_turn", "tool_use", "stop_sequence", None) else stop
    return Reply(text, usage.get("inputTokens"), usage.get("outputTokens"), unfinished)
