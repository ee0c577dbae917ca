"""Servers on loopback, in their own process so that no contender pays for them.

The process prints the variables that point a contender at them, and ends when its input does.
"""

import json
import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager

from benchmarks.contenders.job import CAP, MODEL
from benchmarks.environments import ROOT, VARIABLES
from benchmarks.measuring import WrongOutcomeError
from tests.judge.servers import ConverseServer, Http, OpenAiServer

DELAY, SLOW_DELAY = 0.2, 1.0


class AnyJudge(OpenAiServer):
    """Gives a passing verdict in whichever schema the request asks for."""

    def texts(self, body):
        by_role = {message["role"]: str(message.get("content")) for message in body["messages"]}
        return by_role.get("system", ""), by_role["user"]

    def success(self, call, answer):
        tool = call.body["tools"][0]["function"] if call.body.get("tools") else None
        schema = (
            tool["parameters"] if tool else call.body["response_format"]["json_schema"]["schema"]
        )
        if "evidence_quote" not in schema["properties"]:
            # deepeval scores out of 10, and the others out of 1.
            best = {"boolean": True, "number": 10 if schema.get("title") == "ReasonScore" else 1}
            kinds = {name: schema["properties"][name].get("type") for name in schema["required"]}
            answer = {name: best.get(kind, "It fits.") for name, kind in kinds.items()}
        response = super().success(call, answer)
        [choice] = response.body["choices"]
        if tool:
            function = {"name": tool["name"], "arguments": choice["message"].pop("content")}
            choice["message"]["tool_calls"] = [
                {"id": "1", "type": "function", "function": function}
            ]
        choice.update(index=0, finish_reason="tool_calls" if tool else "stop")
        response.body.update(id="1", object="chat.completion", created=1, model=MODEL)
        response.body["usage"]["total_tokens"] = sum(self.tokens)
        return response


class Agent(OpenAiServer):
    def texts(self, body):
        return "", ""

    def success(self, call, answer):
        return Http(200, {"response": "Done."}, {"Content-Type": "application/json"})


class BedrockModel(ConverseServer):
    def success(self, call, answer):
        return self.blocks([{"text": "Done."}])


class OpenAiModel(AnyJudge):
    def success(self, call, answer):
        message = {"role": "assistant", "content": "Done."}
        body = {
            "id": "1",
            "object": "chat.completion",
            "created": 1,
            "model": MODEL,
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 20, "completion_tokens": 2, "total_tokens": 22},
        }
        return Http(200, body, {"Content-Type": "application/json"})


class Servers:
    def __init__(self, process):
        self._process = process
        self.variables = json.loads(process.stdout.readline())

    def traffic(self):
        print(file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())

    def expecting(self, wanted):
        def check():
            requests, most = self.traffic()
            if requests != wanted or most > CAP:
                raise WrongOutcomeError(
                    f"It sent {requests} requests, {most} at once; "
                    f"{wanted} were due, at most {CAP} at once."
                )

        return check


@contextmanager
def started(name="models"):
    command, pipe = [sys.executable, "-m", __name__, name], subprocess.PIPE
    with subprocess.Popen(
        command, cwd=ROOT, env=VARIABLES, stdin=pipe, stdout=pipe, text=True
    ) as process:
        yield Servers(process)


def serve_aws():
    """moto, with an empty store."""
    from tests.store.cloud import Cloud

    cloud = Cloud()
    os.environ["AWS_ENDPOINT_URL"] = cloud.url
    cloud.new_store()
    store = {
        "UAEF_STORE": "aws",
        "UAEF_DYNAMODB_TABLE": cloud.table,
        "UAEF_S3_BUCKET": cloud.bucket,
    }
    print(json.dumps(store | {"AWS_ENDPOINT_URL": cloud.url}), flush=True)
    sys.stdin.read()


def serve_models():
    """Two judges, two agents and two models, each with the variables that point at it.

    For each line read, it prints how many requests came since the last, and the most at once.
    """
    with ExitStack() as stack:
        servers = [stack.enter_context(kind(DELAY)) for kind in (ConverseServer, AnyJudge, Agent)]
        servers.append(stack.enter_context(Agent(SLOW_DELAY)))
        servers += [stack.enter_context(kind(DELAY)) for kind in (BedrockModel, OpenAiModel)]
        converse, judge, agent, slow_agent, bedrock, openai = servers
        variables = {
            "converse": converse.environment,
            "openai": judge.environment | {"OPENAI_BASE_URL": f"{judge.url}/v1"},
            "agent": {"AGENT_URL": agent.url},
            "slow agent": {"AGENT_URL": slow_agent.url},
            "boto3": {"AWS_ENDPOINT_URL_BEDROCK_RUNTIME": bedrock.url},
            "openai SDK": {"OPENAI_BASE_URL": f"{openai.url}/v1"},
        }
        print(json.dumps(variables), flush=True)
        for _ in sys.stdin:
            traffic = sum(len(s.calls) for s in servers), max(s.most_in_flight for s in servers)
            for server in servers:
                server.calls, server.most_in_flight = [], 0
            print(json.dumps(traffic), flush=True)


if __name__ == "__main__":
    {"aws": serve_aws, "models": serve_models}[sys.argv[1]]()
