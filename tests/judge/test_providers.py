import base64
import json
import socket
from urllib.parse import unquote

import pytest

from pytest_uaef.judge import JudgeError
from pytest_uaef.settings import Settings
from tests.judge.questions import distinct, question, together
from tests.judge.servers import Http, OpenAiServer


def refuse(server, word, message):
    server.respond = lambda call: (
        server.error(400, message) if f'"{word}"' in json.dumps(call.body) else None
    )


def test_a_refused_temperature_is_dropped_noted_and_remembered(server, judge_for):
    refuse(server, "temperature", "`temperature` is deprecated for this model.")
    judge = judge_for(server)
    assert [judge.ask(q).notes for q in distinct(2)] == [("sent without temperature",)] * 2
    sent = [json.dumps(call.body) for call in server.calls]
    assert ["temperature" in body for body in sent] == [True, False, False]
    assert not any("topP" in body or "top_p" in body for body in sent)
    assert judge_for(server).ask(distinct(1)[0]).notes == ("sent without temperature",)


@pytest.mark.parametrize(
    ("name", "word", "message", "note"),
    [
        ("converse", "toolChoice", 'tool_choice: type "tool" is not supported', "a forced tool"),
        ("converse", "toolConfig", "This model doesn't support tool use.", "without tools"),
        ("openai", "max_tokens", "Use 'max_completion_tokens' instead.", "max_completion_tokens"),
        ("openai", "response_format", "response_format is unavailable", "a response format"),
    ],
)
def test_other_refusals_fall_back_in_every_thread(request, judge_for, name, word, message, note):
    server = request.getfixturevalue(name)
    refuse(server, word, message)
    verdicts = together(judge_for(server), distinct(6))
    assert all(len(verdict.notes) == 1 and note in verdict.notes[0] for verdict in verdicts)


def test_a_fallback_that_did_not_help_is_forgotten(server, judge_for):
    server.script = [server.error(400, "Blocked words: set the oven temperature")] * 2
    judge = judge_for(server)
    with pytest.raises(JudgeError, match="Blocked words"):
        judge.ask(question())
    assert judge.ask(question()).notes == ()


def test_model_ids_pass_through_unchanged(converse, judge_for):
    arn = "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/a1b2"
    for model in ("global.anthropic.claude-sonnet-4-6", "au.amazon.nova-pro-v1:0", arn):
        judge_for(converse, f"bedrock:{model}").ask(question())
        assert unquote(converse.calls[-1].path) == f"/model/{model}/converse"
    assert converse.calls[-1].body["inferenceConfig"] == {"maxTokens": 2048, "temperature": 0}


def test_content_that_the_server_finds_too_long_is_one_error(server, judge_for):
    server.script = [server.error(400, "max_completion_tokens exceeds the context length")]
    judge = judge_for(server)
    with pytest.raises(JudgeError, match="never cut"):
        judge.ask(question())
    assert len(server.calls) == 1
    assert judge.ask(question()).level == 4


def test_a_server_that_cuts_the_prompt_silently_is_caught(openai, judge_for):
    openai.tokens = (4096, 50)
    with pytest.raises(JudgeError, match="read only 4,096 tokens"):
        judge_for(openai).ask(question("word " * 6000))
    assert judge_for(openai).ask(question("word " * 4000)).level == 4


@pytest.fixture
def signed_out(monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")


@pytest.mark.usefixtures("signed_out")
def test_no_credentials_is_one_message_with_the_ways_forward(converse, judge_for):
    judge = judge_for(converse)
    with pytest.raises(JudgeError) as raised:
        judge.check()
    for way in ("AWS_PROFILE", "UAEF_LLM_BASE_URL", "UAEF_JUDGE_CACHE=only", "ScriptedJudge"):
        assert way in str(raised.value)
    assert set(map(str, together(judge, distinct(3)))) == {str(raised.value)}
    assert not converse.calls
    judge_for(converse, judge_cache="only").check()


@pytest.mark.usefixtures("signed_out")
def test_a_silent_metadata_service_does_not_hang_the_check(converse, judge_for, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"http://127.0.0.1:{silent.getsockname()[1]}"
        monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", address)
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "false")
        with pytest.raises(JudgeError, match="needs AWS credentials"):
            judge_for(converse).check()


def test_an_unknown_profile_is_named(converse, judge_for, monkeypatch):
    monkeypatch.setenv("AWS_PROFILE", "stagin")
    with pytest.raises(JudgeError, match="stagin"):
        judge_for(converse).check()


def test_an_empty_bearer_token_leaves_signing_alone(converse, judge_for, monkeypatch):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "")
    judge_for(converse).ask(question())
    assert converse.calls[0].headers["Authorization"].startswith("AWS4-HMAC-SHA256")


@pytest.mark.usefixtures("signed_out")
def test_a_bearer_token_counts_as_credentials(converse, judge_for, monkeypatch):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "token")
    judge_for(converse).check()
    assert not converse.calls


def test_an_openai_judge_has_no_default_server_or_key(openai, judge_for, monkeypatch):
    with pytest.raises(JudgeError, match="Set UAEF_LLM_BASE_URL"):
        judge_for(openai, base_url=None).check()
    monkeypatch.setenv("OPENAI_API_KEY", "for-another-server")
    judge_for(openai).ask(question())
    assert "Authorization" not in openai.calls[0].headers


@pytest.mark.parametrize("tail", ["", "/", "/v1", "/v1/", "/v1/chat/completions"])
def test_addresses_as_people_write_them(openai, judge_for, tail):
    url = f"{openai.url.replace('//', '//me:p%40ss@')}{tail}?api-version=1"
    judge_for(openai, base_url=url).ask(question())
    (call,) = openai.calls
    assert call.path == "/v1/chat/completions?api-version=1"
    assert base64.b64decode(call.headers["Authorization"].split()[1]) == b"me:p@ss"


def test_a_host_alone_may_serve_at_its_root(openai, judge_for):
    openai.respond = lambda call: Http(404) if call.path.startswith("/v1") else 4
    judge = judge_for(openai, base_url=openai.url)
    assert [judge.ask(each).level for each in distinct(2)] == [4, 4]
    assert [call.path for call in openai.calls[1:]] == ["/chat/completions"] * 2


@pytest.mark.parametrize(("status", "sent"), [(404, 2), (401, 1)])
def test_a_host_alone_keeps_its_first_refusal(openai, judge_for, status, sent):
    openai.script = [openai.error(status, "No such model."), Http(404, "No such page.")]
    with pytest.raises(JudgeError, match="No such model"):
        judge_for(openai, base_url=openai.url).ask(question())
    assert len(openai.calls) == sent


@pytest.mark.parametrize("url", ["localhost:11434", "http://", "http://me:s3cret/x@host"])
def test_a_partial_address_is_refused(url):
    with pytest.raises(ValueError, match="write a whole address"):
        Settings(llm_judge={"base_url": url})


def test_the_key_is_sent_and_never_shown(openai, judge_for):
    openai.respond = lambda call: openai.error(401, f"Wrong: {call.headers['Authorization']}")
    with pytest.raises(JudgeError, match=r"Wrong: Bearer \*\*\*"):
        judge_for(openai, api_key="s3cret\n").ask(question())
    assert openai.calls[0].headers["Authorization"] == "Bearer s3cret"
    settings = Settings(llm_judge={"api_key": "s3cret", "base_url": "http://me:s3cret@localhost"})
    assert "s3cret" not in f"{settings!r} {settings.model_dump()}"


def test_a_redirect_is_not_followed(openai, judge_for):
    with OpenAiServer() as elsewhere:
        openai.script = [Http(307, "", {"Location": f"{elsewhere.url}/v1/chat/completions"})]
        with pytest.raises(JudgeError, match="Redirects are not followed"):
            judge_for(openai, api_key="s3cret").ask(question())
        assert not elsewhere.calls


def test_one_connection_serves_many_requests(server, judge_for):
    judge = judge_for(server)
    for each in distinct(3):
        judge.ask(each)
    assert len({call.port for call in server.calls}) == 1


def test_another_machine_is_reached_through_the_environments_proxy(openai, judge_for, monkeypatch):
    with OpenAiServer() as proxy:
        monkeypatch.setenv("no_proxy", "")
        monkeypatch.setenv("http_proxy", proxy.url)
        judge_for(openai).ask(question())
        monkeypatch.setattr("pytest_uaef._util.http._LOOPBACK", ())
        judge_for(openai).ask(distinct(1)[0])
    assert (len(openai.calls), len(proxy.calls)) == (1, 1)
