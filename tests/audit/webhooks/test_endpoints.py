from datetime import timedelta
from uuid import uuid4

import pytest
import time_machine
from standardwebhooks import WebhookVerificationError

from app.core.models import now
from tests.support.client import failure
from tests.support.erasure import erase
from tests.support.loopback import serve_on_loopback
from tests.support.webhooks import ENDPOINT, LOG, Receiver

ENDPOINTS = f"{{ webhookEndpoints {{ nodes {{ {ENDPOINT} }} }} }}"
NODE = "query($id: ID!) { node(id: $id) { id } }"


async def rotate(hook, **fields):
    selection = "secret refKey endpoint { oldSecretExpiresAt }"
    return await hook.admin.mutate("webhookSecretRotate", selection, id=hook.id, **fields)


def by_id(client, endpoint_id, delivery_id):
    for mutation in ("EndpointUpdate", "EndpointTest", "EndpointDelete", "SecretRotate"):
        yield client.mutate(f"webhook{mutation}", "__typename", id=endpoint_id)
    yield client.mutate("webhookRedeliver", "__typename", id=delivery_id)
    yield client.call(NODE, id=endpoint_id)
    yield client.call(NODE, id=delivery_id)


async def test_an_endpoint_is_listed_changed_and_deleted_and_each_change_is_audited(server, acme, hook):
    changed = await hook.update(events=["RUN_ENDED", "RUN_ENDED"], enabled=False)
    assert (changed["url"], changed["events"], changed["disabledReason"]) == (hook.url, ["RUN_ENDED"], "ADMIN")
    assert (await acme.admin.call(ENDPOINTS))["nodes"] == [changed]
    await rotate(hook)
    await hook.test()

    await acme.admin.mutate("webhookEndpointDelete", "deletedId", id=hook.id)

    assert (await acme.admin.call(ENDPOINTS))["nodes"] == (await acme.admin.call(LOG))["nodes"] == []
    assert (await acme.admin.call("{ auditEvents(first: 4) { nodes { action targetIds } } }"))["nodes"] == [
        {"action": f"WEBHOOK_{action}", "targetIds": [hook.id]}
        for action in ("DELETED", "SECRET_ROTATED", "UPDATED", "CREATED")
    ]


async def test_only_its_own_organizations_admins_reach_an_endpoint(acme, globex, hook):
    delivery_id = (await hook.test())["id"]
    _, client_id = await acme.new_client()
    new = {"url": hook.url, "events": ["RUN_ENDED"]}

    for stranger in (acme.client, await acme.new_member(mayErase=True), acme.admin.pinned("u1")):
        lists = (stranger.call(ENDPOINTS), stranger.call(LOG))
        for call in (
            *by_id(stranger, hook.id, delivery_id),
            *lists,
            stranger.mutate("webhookEndpointCreate", "secret", **new),
        ):
            assert (await failure(call)).code == "FORBIDDEN"
    for call in (
        *by_id(globex.admin, hook.id, delivery_id),
        globex.admin.mutate("webhookEndpointCreate", "secret", **new, apiClientId=client_id),
    ):
        assert (await failure(call)).code == "NOT_FOUND"
    assert (await globex.admin.call(ENDPOINTS))["nodes"] == (await globex.admin.call(LOG, id=hook.id))["nodes"] == []
    assert len(hook.requests) == 1


async def test_a_bad_url_is_refused_without_being_quoted(acme, receiver, hook):
    async with serve_on_loopback(Receiver) as not_allowed:
        for url, cause in {
            f"http://{not_allowed.address}/sesame": "plain HTTP",
            f"https://{not_allowed.address}/sesame": "private address",
            f"ftp://{receiver.address}/sesame": "must be like",
            f"http://me:sesame@{receiver.address}/": "no user",
            f"http://{receiver.address}/#sesame": "fragment",
            f"http://{receiver.address}/open sesame": "must be like",
            f"http://{receiver.address}/{'sesame' * 400}": "2,000",
            "https://127.0.0.1:99999/sesame": "must be like",
            "https:///sesame": "must be like",
            "": "must be like",
        }.items():
            create = acme.admin.mutate("webhookEndpointCreate", "secret", url=url, events=["RUN_ENDED"])
            for error in (await failure(create), await failure(hook.update(url=url))):
                assert (error.code, cause in error.message, "sesame" in error.message) == ("INVALID_INPUT", True, False)


async def test_bad_events_and_grace_periods_are_refused(hook):
    for call in (
        hook.update(events=[]),
        hook.update(events=["TEST"]),
        rotate(hook, graceHours=-1),
        rotate(hook, graceHours=169),
    ):
        assert (await failure(call)).code == "INVALID_INPUT"


async def test_the_number_of_endpoints_is_limited(server, acme, receiver, hook, monkeypatch):
    monkeypatch.setattr(server.runtime.settings, "max_webhook_endpoints", 1)

    assert (await failure(receiver.add(acme))).extensions["limit"] == "FORGETWELL_MAX_WEBHOOK_ENDPOINTS"


async def test_a_test_is_sent_once_and_leaves_the_endpoint_as_it_was(hook):
    hook.reply(410)
    before = await hook.read()

    failed = await hook.test()
    assert (failed["status"], failed["nextAttemptAt"], await hook.read()) == ("FAILED", None, before)

    await hook.update(enabled=False)
    passed = await hook.test()
    assert (passed["status"], passed["attempts"]) == ("SUCCEEDED", [{"statusCode": 204, "error": None}])
    assert passed["payload"] == (await hook.payloads(2))[1]
    assert (passed["payload"]["type"], passed["payload"]["data"]) == ("webhook.test", {"endpointId": hook.id})


async def test_both_secrets_sign_until_the_grace_period_ends(hook):
    rotated = await rotate(hook, graceHours=2)
    await hook.test()
    assert hook.requests[0].verify(hook.secret) == hook.requests[0].verify(rotated["secret"])
    assert (rotated["refKey"], bool(rotated["endpoint"]["oldSecretExpiresAt"])) == (hook.ref_key, True)

    with time_machine.travel(now() + timedelta(hours=2)):
        await hook.test()
        assert hook.requests[1].verify(rotated["secret"])
        assert (await hook.read())["oldSecretExpiresAt"] is None
        with pytest.raises(WebhookVerificationError):
            hook.requests[1].verify(hook.secret)


async def test_a_secret_can_be_replaced_with_no_grace(hook):
    await rotate(hook)
    rotated = await rotate(hook, graceHours=0)

    await hook.test()

    assert hook.requests[0].verify(rotated["secret"])
    assert " " not in hook.requests[0].headers["webhook-signature"]


async def test_no_url_key_or_reply_is_readable_in_the_database_or_the_log(server, acme, hook, logs):
    reply = uuid4().hex
    hook.reply(410, body=reply)
    await erase(acme.admin, endUserRef="u1")
    shown = await hook.attempted()

    tables = ("webhook_endpoints", "webhook_deliveries", "audit_events", "pgqueuer", "pgqueuer_log")
    stored = repr([dict(row) for table in tables for row in await server.sql(f"TABLE {table}")])
    assert hook.id in logs.getvalue()
    for private in ("sesame", hook.secret, hook.ref_key, reply, shown["payload"]["data"]["endUsers"][0]["refHash"]):
        assert private not in stored + logs.getvalue()
    assert reply not in repr((shown, await server.dump(acme)))
