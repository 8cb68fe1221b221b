from collections import Counter

from app.core.queue.chores import schedule_chores
from tests.support.client import eventually


async def queued_by(server, step):
    """The chores that a step queues, counted when they have run."""
    [(since,)] = await server.sql("SELECT now()")
    await step
    await eventually(lambda: server.sql("SELECT WHERE NOT EXISTS (SELECT FROM pgqueuer WHERE dedupe_key <> '')"))
    await server.idle()
    logged = await server.sql("SELECT entrypoint FROM pgqueuer_log WHERE status = 'queued' AND created > $1", since)
    return Counter(name for (name,) in logged)


async def test_chores_are_queued_once_and_only_where_they_are_needed(start_server, monkeypatch):
    server = await start_server()
    await eventually(lambda: server.sql("SELECT FROM pgqueuer_schedules"))
    busy, *_ = [await server.new_org() for _ in range(3)]
    await busy.client.add("orla", "Keeps bees.")
    await server.idle()

    async def next_round(processes=1):
        await server.sql("UPDATE pgqueuer_schedules SET next_run = now()")
        for _ in range(processes):
            await schedule_chores(server.runtime)

    def look():
        return schedule_chores(server.runtime)

    assert await queued_by(server, look()) == {}
    assert await queued_by(server, next_round()) == {"schedule_sweep": 3, "run_sweep": 3}
    assert await queued_by(server, next_round()) == {}

    await server.sql("UPDATE spaces SET embedding_model = 'a former model'")
    assert await queued_by(server, next_round(processes=3)) == {"reembed": 1, "embed_backlog": 1}

    await server.sql("UPDATE spaces SET given_up_at = now() - interval '1 day'")
    assert await queued_by(server, next_round()) == {"reembed": 1, "embed_backlog": 1}
    assert await queued_by(server, next_round()) == {}

    monkeypatch.setattr(server.runtime.settings, "self_hosted_urls", ["http://localhost:1/v1"])
    assert await queued_by(server, look()) == {"reembed": 3, "refresh_evidence": 3}
    assert await queued_by(server, look()) == {}

    # A process with the former settings may have taken those jobs, so they are queued again once it has gone.
    await server.sql("UPDATE pgqueuer_schedules SET updated = now() - interval '5 minutes'")
    assert await queued_by(server, look()) == {"reembed": 3, "refresh_evidence": 3}
    assert await queued_by(server, look()) == {}
