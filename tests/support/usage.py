"""Shorthand for reading activity and usage."""

from app.audit.meter import Meter

CALL = "capability provider model succeeded inputTokens outputTokens estimated cost"
RECORD = f"""id kind apiKeyId member {{ id }} apiClient {{ id }} endUser {{ ref }} agentId runId inputWords outputWords
    modelCall {{ {CALL} }}"""
ACTIVITY = "id kind agentId conversationId runId endUser { ref }"
SPENDING = "id spent monthlyCap capReached unpricedCalls"


async def listed(server, client, field, selection, arguments=""):
    await server.runtime.use(Meter).flush()
    return (await client.call(f"{{ {field}(first: 250, {arguments}) {{ nodes {{ {selection} }} }} }}"))["nodes"]


async def records(server, client, arguments=""):
    """Oldest first."""
    return (await listed(server, client, "usageRecords", RECORD, arguments))[::-1]


async def model_calls(server, client):
    return [record["modelCall"] for record in await records(server, client, "kind: MODEL_CALL")]


async def activities(server, client, arguments=""):
    """Oldest first."""
    return (await listed(server, client, "activities", ACTIVITY, arguments))[::-1]


async def read_spending(org):
    return await org.admin.call(f"{{ spending {{ {SPENDING} }} }}")


async def set_cap(client, dollars):
    return (await client.mutate("spendingCapSet", f"spending {{ {SPENDING} }}", monthlyCap=dollars))["spending"]
