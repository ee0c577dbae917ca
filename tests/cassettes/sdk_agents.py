"""An agent for each SDK, way to call it and framework. The tests copy this file into a project."""

import json
import os

import agents
import anthropic
import boto3
import openai
import pydantic_ai
import strands
from google import genai
from google.oauth2.credentials import Credentials
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.google import GoogleModel
from strands.models import BedrockModel

OPENAI, ASYNC_OPENAI = openai.OpenAI(), openai.AsyncOpenAI()
CLAUDE, ASYNC_CLAUDE = anthropic.Anthropic(), anthropic.AsyncAnthropic()
GOOGLE = genai.Client()
BEDROCK = boto3.client("bedrock-runtime")
CLAUDE_ON_BEDROCK = anthropic.AnthropicBedrock(base_url=os.environ["MODEL_URL"])
AZURE = openai.AzureOpenAI(azure_endpoint=os.environ["MODEL_URL"], api_version="2024-10-21")
# Without a token, these credentials fail before they send anything.
VERTEX = genai.Client(
    vertexai=True,
    project="shop",
    location="us-central1",
    credentials=Credentials(os.environ.get("AWS_ACCESS_KEY_ID")),
    http_options={"base_url": os.environ["MODEL_URL"]},
)


def asked(text):
    return {"model": "m", "max_tokens": 99, "messages": [{"role": "user", "content": text}]}


def conversed(text):
    return {"modelId": "m", "messages": [{"role": "user", "content": [{"text": text}]}]}


def openai_plain(text):
    return OPENAI.chat.completions.create(**asked(text)).choices[0].message.content


def openai_stream(text):
    for chunk in OPENAI.chat.completions.create(**asked(text), stream=True):
        yield "".join(choice.delta.content or "" for choice in chunk.choices)


async def openai_async(text):
    return (await ASYNC_OPENAI.responses.create(model="m", input=text)).output_text


async def openai_async_stream(text):
    async for event in await ASYNC_OPENAI.responses.create(model="m", input=text, stream=True):
        yield getattr(event, "delta", "")


def openai_on_azure(text):
    return AZURE.chat.completions.create(**asked(text)).choices[0].message.content


def anthropic_plain(text):
    return CLAUDE.messages.create(**asked(text)).content[0].text


def anthropic_stream(text):
    with CLAUDE.messages.stream(**asked(text)) as stream:
        yield from stream.text_stream


async def anthropic_async(text):
    return (await ASYNC_CLAUDE.messages.create(**asked(text))).content[0].text


async def anthropic_async_stream(text):
    async with ASYNC_CLAUDE.messages.stream(**asked(text)) as stream:
        return await stream.get_final_text()


def anthropic_on_bedrock(text):
    with CLAUDE_ON_BEDROCK.messages.stream(**asked(text)) as stream:
        return stream.get_final_text()


def google_plain(text):
    return GOOGLE.models.generate_content(model="m", contents=text).text


def google_stream(text):
    return (
        each.text or "" for each in GOOGLE.models.generate_content_stream(model="m", contents=text)
    )


async def google_async(text):
    return (await GOOGLE.aio.models.generate_content(model="m", contents=text)).text


async def google_async_stream(text):
    async for each in await GOOGLE.aio.models.generate_content_stream(model="m", contents=text):
        yield each.text or ""


async def google_on_vertex(text):
    return (await VERTEX.aio.models.generate_content(model="m", contents=text)).text


def bedrock_converse(text):
    return BEDROCK.converse(**conversed(text))["output"]["message"]["content"][0]["text"]


def bedrock_converse_stream(text):
    for event in BEDROCK.converse_stream(**conversed(text))["stream"]:
        yield event.get("contentBlockDelta", {}).get("delta", {}).get("text", "")


def bedrock_invoke(text):
    response = BEDROCK.invoke_model(modelId="m", body=json.dumps(asked(text)))
    return json.load(response["body"])["content"][0]["text"]


def bedrock_invoke_stream(text):
    response = BEDROCK.invoke_model_with_response_stream(modelId="m", body=json.dumps(asked(text)))
    for event in response["body"]:
        yield json.loads(event["chunk"]["bytes"]).get("delta", {}).get("text", "")


def find_order(email: str) -> str:
    """Find a customer's order."""
    return "shipped" if email.endswith("@example.com") else "unknown customer"


def strands_agent():
    tools = [strands.tool(find_order)]
    return strands.Agent(BedrockModel(model_id="m"), tools=tools, callback_handler=None)


SDKS = {
    name: function
    for name, function in list(globals().items())
    if name.startswith(("openai_", "anthropic_", "google_", "bedrock_"))
}
FRAMEWORKS = {
    "langgraph": create_agent(ChatOpenAI(model="m", streaming=True), [find_order]),
    "strands": strands_agent,
    "openai_agents": agents.Agent("shop", model="m", tools=[agents.function_tool(find_order)]),
    "pydantic_ai_google": pydantic_ai.Agent(GoogleModel("m"), tools=[find_order]),
    "pydantic_ai_anthropic": pydantic_ai.Agent(AnthropicModel("m"), tools=[find_order]),
}
