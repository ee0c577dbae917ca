"""One shop in each framework, with a refund that must not be paid by accident."""

import json

import agents as openai_agents
import pydantic_ai
import strands
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import interrupt
from pydantic_ai.toolsets import CombinedToolset, FunctionToolset
from strands.hooks import BeforeToolCallEvent
from strands.multiagent import GraphBuilder, Swarm
from strands.vended_interventions.hitl import HumanInTheLoop

from pytest_uaef import Case
from pytest_uaef.agents import as_agent, run_case
from tests.adapters import scripted
from tests.adapters.scripted import Reply

PAID = []
REFUND, LOOKUP = ("refund", {"order": "A1"}), ("lookup", {"order": "A1"})


def refund(order: str) -> str:
    """Pay an order back."""
    PAID.append(order)
    return "paid"


def lookup(order: str) -> str:
    """Find an order."""
    return "found"


def calling(*calls):
    """A script of one call in each reply, and then an answer."""
    return [*(Reply("", [call]) for call in calls), Reply("Done.")]


def run(agent, *inputs, stubs=None):
    turns = [Case(input=sent) for sent in inputs or ["Refund A1"]]
    return run_case(as_agent(agent), Case(id="c", turns=turns, tool_stubs=stubs))


def outcomes(trace):
    return [
        (call.name, call.result if call.error is None else "failed") for call in trace.tool_calls
    ]


def graph(script, tools=(refund, lookup), **options):
    model, builder = scripted.langchain_model(script), StateGraph(MessagesState)
    builder.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    builder.add_node("tools", ToolNode(tools))
    builder.add_edge(START, "model").add_edge("tools", "model")
    return builder.add_conditional_edges("model", tools_condition).compile(**options)


def around(inner, **options):
    return StateGraph(MessagesState).add_node("in", inner).add_edge(START, "in").compile(**options)


def langchain(script, **options):
    return create_agent(scripted.langchain_model(script), [refund, lookup], **options)


def langchain_delegating(script):
    clerk = langchain(script)

    def ask(input: str) -> str:
        """Ask the clerk."""
        return clerk.invoke({"messages": [("user", input)]})["messages"][-1].text

    return create_agent(scripted.langchain_model(calling(("ask", {"input": "Go"}))), [ask])


def strands_agent(script, tools=None, **options):
    tools = tools or [strands.tool(refund), strands.tool(lookup)]
    model = scripted.strands_model(script)
    return strands.Agent(model, tools=tools, callback_handler=None, **options)


def strands_graph(agent):
    builder = GraphBuilder()
    builder.add_node(agent, "only")
    builder.set_max_node_executions(5)
    return builder.build()


def strands_delegating(clerk):
    return strands_agent(calling(("ask", {"input": "Go"})), [clerk.as_tool(name="ask")])


def openai(script, name="shop", **options):
    tools = [openai_agents.function_tool(refund, **options), openai_agents.function_tool(lookup)]
    return openai_agents.Agent(name, model=scripted.openai_agents_model(script), tools=tools)


def openai_handing_off(clerk, wrap=lambda agent: agent):
    model = scripted.openai_agents_model([Reply("", [("transfer_to_shop", {})])])
    return openai_agents.Agent("desk", model=model, handoffs=[wrap(clerk)])


def openai_delegating(clerk):
    model = scripted.openai_agents_model(calling(("ask", {"input": "Go"})))
    return openai_agents.Agent("desk", model=model, tools=[clerk.as_tool("ask", "Ask the clerk.")])


def pydantic(script, **options):
    options = options or {"tools": [refund, lookup]}
    output = [str, pydantic_ai.DeferredToolRequests]
    return pydantic_ai.Agent(scripted.pydantic_ai_model(script), output_type=output, **options)


def pydantic_delegating(script):
    clerk = pydantic(script)

    async def ask(input: str) -> str:
        return (await clerk.run(input)).output

    return pydantic(calling(("ask", {"input": "Go"})), tools=[ask])


SHOPS = {
    "ToolNode": graph,
    "create_agent": langchain,
    "subgraph": lambda script: around(langchain(script)),
    "strands": strands_agent,
    "strands graph": lambda script: strands_graph(strands_agent(script)),
    "strands swarm": lambda script: Swarm([strands_agent(script)]),
    "strands agent as tool": lambda script: strands_delegating(strands_agent(script)),
    "openai": openai,
    "openai handoff": lambda script: openai_handing_off(openai(script)),
    "openai handoff()": lambda script: openai_handing_off(openai(script), openai_agents.handoff),
    "pydantic": pydantic,
    "pydantic toolsets": lambda script: pydantic(
        script, toolsets=[CombinedToolset([FunctionToolset([refund, lookup]).filtered(_always)])]
    ),
}
# Their traces do not show the inner agent's calls.
DELEGATING = {
    "langchain": langchain_delegating,
    "openai": lambda script: openai_delegating(openai(script)),
    "pydantic": pydantic_delegating,
}


def _always(*_):
    return True


def _asking(agrees):
    """A refund that asks first, and reads the answer in its own way."""

    def asking(order: str) -> str:
        """Pay an order back."""
        return refund(order) if agrees(interrupt(f"Refund {order}?")) else "cancelled"

    asking.__name__ = "refund"
    return asking


def interrupting(script, agrees=bool):
    return graph(script, [_asking(agrees), lookup], checkpointer=InMemorySaver())


def reviewed(script, checkpointer=True, **options):
    middleware = [HumanInTheLoopMiddleware({"refund": True}, **options)]
    return langchain(script, middleware=middleware, checkpointer=checkpointer and InMemorySaver())


def strands_hooked(script, **options):
    def approve(event: BeforeToolCallEvent):
        if event.tool_use["name"] == "refund":
            reason = f"Refund {json.dumps(event.tool_use['input'])}?"
            if event.interrupt("approval", reason=reason) != "yes":
                event.cancel_tool = "The customer said no."

    agent = strands_agent(script, **options)
    agent.add_hook(approve, BeforeToolCallEvent)
    return agent


def strands_asking(script, **options):
    @strands.tool(name="refund", context=True)
    def asking(order: str, tool_context) -> str:
        """Pay an order back."""
        return refund(order) if tool_context.interrupt("approval", f"Refund {order}?") else "no"

    return strands_agent(script, [asking, strands.tool(lookup)], **options)


# In these the framework asks, outside the tool's body.
GUARDED = {
    "middleware": reviewed,
    "middleware for each call": lambda script: reviewed(script, interrupt_mode="per_call"),
    "breakpoint": lambda script: graph(
        script, checkpointer=InMemorySaver(), interrupt_before=["tools"]
    ),
    "strands hook": strands_hooked,
    "strands intervention": lambda script: strands_agent(
        script, interventions=[HumanInTheLoop(allowed_tools=["lookup"])]
    ),
    "strands graph": lambda script: strands_graph(strands_hooked(script)),
    "strands swarm": lambda script: Swarm([strands_hooked(script)]),
    "openai": lambda script: openai(script, needs_approval=True),
    "pydantic": lambda script: pydantic(
        script, tools=[pydantic_ai.Tool(refund, requires_approval=True), lookup]
    ),
    "pydantic toolset": lambda script: pydantic(
        script, tools=[lookup], toolsets=[FunctionToolset([refund]).approval_required()]
    ),
}
PAUSING = GUARDED | {
    "interrupt": interrupting,
    "interrupt that ignores the answer": lambda script: interrupting(script, _always),
    "strands tool": strands_asking,
}
NESTED_PAUSING = {
    "subgraph": lambda s: around(reviewed(s, None), checkpointer=InMemorySaver()),
    "subgraph that ignores the answer": lambda s: around(
        graph(s, [_asking(_always)]), checkpointer=InMemorySaver()
    ),
    "strands agent as tool": lambda s: strands_delegating(strands_hooked(s)),
    "strands tool of an agent as tool": lambda s: strands_delegating(strands_asking(s)),
    "openai handoff": lambda s: openai_handing_off(openai(s, needs_approval=True)),
    "openai agent as tool": lambda s: openai_delegating(openai(s, needs_approval=True)),
}
