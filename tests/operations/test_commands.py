"""One installation with its embedded database, as its operator meets it."""

import asyncio
import json
import re

from tests.support.client import eventually, failure
from tests.support.metrics import scrape
from tests.support.process import forgetwell, free_port, serve_process, start_process

VIEWER = "{ viewer { member { isAdmin } } }"


async def test_an_operator_watches_checks_rotates_and_recovers_beside_running_processes(tmp_path):
    data, port = tmp_path / "data", free_port()

    async def run(*arguments):
        done = await forgetwell(*arguments, data_dir=data)
        assert done.code == 0, done
        return done

    async def both_are_up():
        return (await scrape(port))("process_up") == 2

    async with (
        serve_process(data, "--workers", 2, metrics_port=port) as served,
        start_process(data, command="worker", metrics_port=(workers_port := free_port())) as worker,
    ):
        client, admin, first_key = served.client(), served.client(served.admin_key), (data / "master.key").read_text()
        await client.add("ada", "Ada keeps bees.")
        await eventually(both_are_up, 120)
        await worker.printed("is running jobs")
        assert (await scrape(workers_port))("database_up") == 1

        await asyncio.gather(run("rotate", "master-key"), run("rotate", "receipt-key"))

        assert (data / "old-master.keys").read_text() == first_key != (data / "master.key").read_text()
        assert await asyncio.gather(*(client.texts("ada") for _ in range(40))) == [["Ada keeps bees."]] * 40
        found = await scrape(port)
        assert found("operation_seconds_count", field="memories") == 40
        assert all(found("process_resident_memory_bytes", process=number) for number in "01")
        assert (await served.http.get("/metrics")).status_code == 404

        report, recovered = await asyncio.gather(run("doctor", "--json"), run("org", "admin", "--revoke-others"))

        assert len((await served.http.get("/.well-known/jwks.json")).json()["keys"]) == 2
        checks = json.loads(report.stdout)["checks"]
        assert {each["status"] for each in checks if each["check"] != "disk"} == {"ok"}, checks
        assert await served.client(recovered.stdout.strip()).call(VIEWER) == {"member": {"isAdmin": True}}
        assert (await failure(admin.call(VIEWER))).code == "UNAUTHENTICATED"
        assert re.search(r"/#/invitation/fwi_\w+", recovered.stderr)

    (data / "master.key").unlink()
    report = await forgetwell("doctor", data_dir=data, local_embedder="absent")
    assert report.code == 1 and re.search(r"FAILED +master key .* is missing.\n +Put that file back", report.stdout)
    assert not (data / "master.key").exists()
