import asyncio
from datetime import timedelta

import pytest
import time_machine

from app.core.errors import AppError, OperatorError
from app.core.models import now
from app.core.outbound import Outbound
from app.inference.bindings import Platform, Prices
from app.inference.models import Capability
from app.settings import Settings
from tests.support.client import failure
from tests.support.provider import API_KEY, CHAT_MODEL, EMBEDDINGS
from tests.support.usage import read_spending, set_cap

PRICES = {"input": 1, "output": 2}


async def test_at_the_cap_nothing_is_stored_or_sent_until_it_is_lifted(server, acme, globex, provider):
    for org in (acme, globex):
        await provider.bind(org)
    await acme.client.run("orla", "Hello")
    assert not (await set_cap(acme.admin, 0.0008))["capReached"]
    await acme.client.run("orla", "Hello")

    error = await failure(acme.client.run("orla", "Hello"))

    assert (error.code, error.extensions["limit"], len(provider.chats)) == ("LIMIT_EXCEEDED", "monthlyCap", 2)
    assert len((await server.dump(acme))["runs"]) == 2
    assert (await globex.client.run("orla", "Hello"))["reply"]
    assert (await set_cap(acme.admin, None))["spent"] == 0.0008
    assert (await acme.client.run("orla", "Hello"))["reply"]
    assert (await acme.admin.call("{ auditEvents(action: SPENDING_CAP_SET) { totalCount } }"))["totalCount"] == 2


async def test_the_cap_is_checked_before_each_attempt(acme, provider):
    await provider.bind(acme)
    await set_cap(acme.admin, 1)
    provider.respond({"choices": [{"finish_reason": "error"}], "usage": {"cost": 1}})
    assert ((await acme.client.run("orla", "Hello"))["errorCode"], len(provider.chats)) == ("LIMIT_EXCEEDED", 1)


async def test_a_burst_of_calls_stops_at_the_cap(acme, ask):
    await set_cap(acme.admin, 0.002)
    await ask("Hello")

    answers = await asyncio.gather(*(ask("Hello") for _ in range(12)), return_exceptions=True)

    assert [each.code for each in answers if isinstance(each, AppError)] == ["LIMIT_EXCEEDED"] * 8
    assert (await read_spending(acme))["spent"] == 0.002


async def test_a_new_month_starts_from_nothing(acme, ask):
    await set_cap(acme.admin, 0.0004)
    for days in (0, 31):
        with time_machine.travel(now() + timedelta(days=days)):
            await ask("Hello")
            with pytest.raises(AppError, match="spending cap"):
                await ask("Hello")
            assert (await read_spending(acme))["spent"] == 0.0004


async def test_at_the_cap_recall_falls_back_to_text(server, acme, provider):
    await provider.bind(acme, "EMBEDDINGS")
    await acme.client.add("orla", "Likes trains")
    await server.idle()
    await set_cap(acme.admin, 0)

    recalled = await acme.client.recall("orla", "trains")

    assert (recalled["mode"], len(recalled["hits"]), len(provider.received(EMBEDDINGS))) == ("TEXT", 1, 1)


async def test_a_cap_and_an_unpriced_hosted_model_never_go_together(acme, provider):
    hosted = {"provider": "OPENAI", "baseUrl": provider.compatible_url}
    await provider.bind(acme, **hosted)
    refusals = [await failure(set_cap(acme.admin, 5))]
    await provider.bind(acme, **hosted, prices=PRICES)
    await set_cap(acme.admin, 5)
    refusals.append(await failure(provider.bind(acme, baseUrl=provider.compatible_url)))
    agent_id = await acme.client.new_agent(model="acme/dear")
    refusals.append(await failure(acme.client.run({"endUserRef": "orla", "agentId": agent_id}, "Hello")))

    assert [error.code for error in refusals] == ["INVALID_INPUT", "INVALID_INPUT", "LIMIT_EXCEEDED"]
    assert all("`prices`" in error.message for error in refusals)
    assert provider.chats == []
    assert (await acme.client.run("orla", "Hello"))["reply"]


async def test_the_cap_is_an_admins_and_must_be_an_amount(acme, globex, provider):
    spending = await set_cap(acme.admin, 5)
    node = f'{{ node(id: "{spending["id"]}") {{ id }} }}'
    for call, code in (
        (set_cap(acme.client, None), "FORBIDDEN"),
        (acme.client.call("{ spending { spent } }"), "FORBIDDEN"),
        (acme.client.call(node), "FORBIDDEN"),
        (globex.admin.call(node), "NOT_FOUND"),
        (set_cap(acme.admin, -1), "INVALID_INPUT"),
        (set_cap(acme.admin, 1e30), "INVALID_INPUT"),
        (provider.bind(acme, prices={"input": -1, "output": 0}), "INVALID_INPUT"),
    ):
        assert (await failure(call)).code == code
    assert (await read_spending(acme), (await read_spending(globex))["monthlyCap"]) == (spending, None)


def test_the_operator_prices_a_default_model(provider):
    def default_with(prices):
        given = {"chat_provider": "OPENROUTER", "chat_model": CHAT_MODEL, "chat_api_key": API_KEY}
        settings = Settings(**provider.settings, **given, chat_prices=prices)
        return Platform(settings, Outbound(settings), None).choose(Capability.CHAT, None)

    assert default_with("0.5, 1.5").prices == Prices(0.5, 1.5)
    for bad in ("0.5", "a,b", "nan,1"):
        with pytest.raises(OperatorError, match="CHAT_PRICES"):
            default_with(bad)


async def test_leaving_the_amount_out_does_not_lift_the_cap(acme):
    await set_cap(acme.admin, 5)

    error = await failure(acme.admin.call("mutation { spendingCapSet(input: {}) { spending { spent } } }"))

    assert (error.code, (await read_spending(acme))["monthlyCap"]) == ("INVALID_INPUT", 5)
