import asyncio
from datetime import datetime, timedelta
from email.utils import format_datetime

import pytest
import time_machine

from app.core.models import now
from app.core.queue.expiry import expire_rows
from tests.support.client import failure
from tests.support.erasure import erase

HOUR = 3600
SCHEDULE = [5, 300, 1800, 2 * HOUR, 5 * HOUR, 10 * HOUR, 14 * HOUR, 20 * HOUR, 24 * HOUR]


async def cause_event(org):
    await erase(org.admin, endUserRef="u1")


async def redeliver(hook, delivery):
    return (await hook.admin.mutate("webhookRedeliver", "delivery { status }", id=delivery["id"]))["delivery"]


async def planned_wait(server, delivery):
    """In seconds, from the end of its latest attempt, as the job queue has it."""
    due_at = datetime.fromisoformat(delivery["nextAttemptAt"])
    jobs = await server.sql("SELECT execute_after - created FROM pgqueuer WHERE execute_after = $1", due_at)
    return jobs[0][0].total_seconds()


async def use_up_retries(server, hook, after=0):
    waits = []
    for number in range(after + 1, after + 10):
        waits.append(await planned_wait(server, await hook.attempted(number)))
        await hook.skip_wait(server)
    assert (await hook.attempted(after + 10))["status"] == "FAILED"
    return waits


async def test_a_retry_has_the_same_id_and_body_and_a_fresh_signature(server, acme, hook):
    hook.reply(500)
    await cause_event(acme)
    assert (await hook.attempted())["status"] == "PENDING"
    assert (await hook.read())["lastError"] == "The endpoint answered 500."

    with time_machine.travel(now() + timedelta(minutes=10)):  # the first signature is too old by then
        await hook.skip_wait(server)
        delivery = await hook.attempted(2)
        first, second = hook.requests
        assert second.verify(hook.secret) == delivery["payload"]

    assert (first.body, first.headers["content-type"]) == (second.body, "application/json")
    assert first.headers["webhook-id"] == second.headers["webhook-id"] == delivery["id"]
    assert (delivery["status"], delivery["nextAttemptAt"], (await hook.read())["lastError"]) == (
        "SUCCEEDED",
        None,
        None,
    )


async def test_lasting_failure_follows_the_schedule_then_disables_and_keeps_new_events(server, acme, hook):
    hook.reply(503, times=10)
    await cause_event(acme)

    waits = await use_up_retries(server, hook)

    assert waits == pytest.approx(SCHEDULE, rel=0.1)
    assert waits != SCHEDULE
    endpoint = await hook.read()
    assert (endpoint["disabledReason"], endpoint["lastError"]) == ("FAILING", "The endpoint answered 503.")
    audited = await acme.admin.call("{ auditEvents(action: WEBHOOK_DISABLED) { nodes { targetIds member { id } } } }")
    assert audited["nodes"] == [{"targetIds": [hook.id], "member": None}]

    await cause_event(acme)
    await server.idle()
    assert len(hook.requests) == 10
    await hook.update(enabled=True)
    assert (await hook.attempted())["status"] == "SUCCEEDED"


async def test_one_refused_event_does_not_disable_an_endpoint_that_accepts_others(server, acme, hook):
    await cause_event(acme)
    delivery = await hook.attempted()
    hook.reply(400, times=10)

    await redeliver(hook, delivery)
    await use_up_retries(server, hook, after=1)

    assert (await hook.read())["enabled"]


async def test_gone_disables_at_once_and_a_redelivery_needs_it_enabled(acme, hook):
    hook.reply(410)
    await cause_event(acme)
    delivery = await hook.attempted()
    assert (delivery["status"], (await hook.read())["disabledReason"]) == ("FAILED", "GONE")
    await cause_event(acme)
    assert (await failure(redeliver(hook, delivery))).code == "INVALID_INPUT"

    await hook.update(enabled=True)
    assert await redeliver(hook, delivery) == {"status": "PENDING"}

    await hook.attempted(2)
    assert [each["status"] for each in await hook.log()] == ["SUCCEEDED"]
    assert [request.headers["webhook-id"] for request in hook.requests] == [delivery["id"]] * 2


async def test_a_redirect_fails_and_is_not_followed(acme, receiver, hook):
    elsewhere = await receiver.add(acme, ["RUN_ENDED"])
    hook.reply(307, headers={"Location": elsewhere.url})

    await cause_event(acme)

    delivery = await hook.attempted()
    assert (delivery["status"], elsewhere.requests) == ("PENDING", [])
    assert "redirects are not followed" in delivery["attempts"][0]["error"]


async def test_a_large_reply_is_still_a_success(hook):
    hook.reply(200, body="x" * 2_000_000)

    assert (await hook.test())["status"] == "SUCCEEDED"


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("900", 900), ("date", HOUR), ("9" * 400, 24 * HOUR), ("soon", 5)],
    ids=["seconds", "date", "huge", "malformed"],
)
async def test_retry_after_sets_the_wait(server, acme, hook, header, seconds):
    header = format_datetime(now() + timedelta(seconds=seconds), usegmt=True) if header == "date" else header
    hook.reply(429, headers={"Retry-After": header})

    await cause_event(acme)

    assert await planned_wait(server, await hook.attempted()) == pytest.approx(seconds, rel=0.1)


async def test_retry_after_holds_back_the_endpoints_other_events(server, acme, hook):
    hook.reply(503, headers={"Retry-After": "900"})
    await cause_event(acme)
    await hook.attempted()

    await cause_event(acme)
    await server.idle()

    assert [bool(delivery["nextAttemptAt"]) for delivery in await hook.log()] == [True, True]
    assert len(hook.requests) == 1
    await hook.skip_wait(server)
    await hook.payloads(3)


async def test_no_answer_in_time_is_a_failure(server, acme, hook, monkeypatch):
    monkeypatch.setattr(server.runtime.settings, "webhook_timeout_seconds", 0.05)
    hook.answering.clear()

    await cause_event(acme)

    delivery = await hook.attempted()
    assert delivery["status"] == "PENDING"
    assert delivery["attempts"] == [{"statusCode": None, "error": "The request was not answered within 0.05 seconds."}]


async def test_slow_endpoints_hold_no_connection_or_job_and_delay_nobody(server, acme, globex, receiver):
    slow = [await receiver.add(acme) for _ in range(3)]
    quick, abroad = await receiver.add(acme), await receiver.add(globex)
    for hook in slow:
        hook.answering.clear()

    for org in [acme] * 10 + [globex]:
        await cause_event(org)

    await asyncio.gather(quick.payloads(10), abroad.payloads(1), *(hook.payloads(8) for hook in slow))
    await server.idle()
    assert [len(hook.requests) for hook in slow] == [8, 8, 8]  # more than the pool has connections
    receiver.release()
    for hook in slow:
        await hook.payloads(10)
        assert len({request.headers["webhook-id"] for request in hook.requests}) == len(hook.requests) == 10


async def test_another_server_takes_over_a_cut_off_attempt_and_checks_the_url_again(start_server, allowing, receiver):
    first = await start_server(**allowing)
    org = await first.new_org()
    hook = await receiver.add(org)
    hook.answering.clear()
    await cause_event(org)
    await hook.payloads(1)
    await first.stop()

    second = await start_server(first.runtime.db.url)  # whose operator does not allow the receiver
    hook.admin = second.client(org.admin.key)
    await hook.skip_wait(second)

    [attempt] = (await hook.attempted())["attempts"]
    assert ("OUTBOUND_ALLOW" in attempt["error"], len(hook.requests)) == (True, 1)


async def test_pending_deliveries_go_to_a_new_url_whatever_the_old_one_answers(server, acme, receiver, hook):
    moved = await receiver.add(acme, ["RUN_ENDED"])
    hook.answering.clear()
    hook.reply(410)
    await cause_event(acme)
    await hook.payloads(1)

    await hook.update(url=moved.url)
    hook.answering.set()

    await hook.attempted()
    await hook.skip_wait(server)
    assert (await hook.attempted(2))["payload"] == moved.requests[0].verify(hook.secret)


async def test_the_log_is_filtered_and_expires(server, acme, hook):
    await cause_event(acme)
    await hook.attempted()
    hook.reply(500)
    failed = await hook.test()
    for only in ("status: FAILED", "event: TEST"):
        found = await acme.admin.call(f"{{ webhookDeliveries({only}) {{ nodes {{ id }} }} }}")
        assert found["nodes"] == [{"id": failed["id"]}]

    for days, left in ((13, 2), (14, 0)):
        with time_machine.travel(now() + timedelta(days=days)):
            await expire_rows.run(await server.context(acme), acme.id)
        assert len(await hook.log()) == left
