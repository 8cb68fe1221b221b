"""An import stops with its member's right to write."""

from contextlib import contextmanager
from dataclasses import replace

from app.core.queue.jobs import JOBS
from tests.support.exports import chunks, settled, start_import
from tests.support.members import ORGANIZATION, change_team, remove


@contextmanager
def imports_waiting(monkeypatch):
    with monkeypatch.context() as patched:
        patched.setitem(JOBS, "run_import", replace(JOBS["run_import"], share=0))
        yield


async def test_a_leavers_import_is_cancelled(server, acme, ana, monkeypatch):
    with imports_waiting(monkeypatch):
        await start_import(ana, ORGANIZATION, [{"text": "Too late."}])
        await remove(acme.admin, ana)

    assert await chunks(server, acme) == []
    assert [row["status"] for row in (await server.dump(acme))["imports"]] == ["CANCELLED"]


async def test_an_import_into_a_team_fails_once_its_member_is_taken_out(server, acme, ana, ben, sales, monkeypatch):
    with imports_waiting(monkeypatch):
        started = await start_import(ana, sales, [{"text": "Too late."}])
        await change_team(acme.admin, sales, removeMemberIds=[ana.id])

    ended = await settled(ana, started)

    assert (ended["status"], ended["errorCode"], await ben.texts({})) == ("FAILED", "FORBIDDEN", [])
