"""One installation with its embedded database, as its operator meets it."""

import asyncio
import json
import re

import asyncpg

from app.core.postgres.catalog import list_tables
from app.core.postgres.cluster import database_url
from app.core.postgres.connections import closing
from app.core.registry import STORES
from app.settings import Settings
from tests.support.client import eventually, failure
from tests.support.metrics import scrape
from tests.support.process import forgetwell, free_port, serve_process

VIEWER = "{ viewer { member { isAdmin } } }"


async def test_an_operator_watches_checks_rotates_and_recovers_beside_a_server_and_without(tmp_path):
    data, port = tmp_path / "data", free_port()

    async def run(*arguments):
        done = await forgetwell(*arguments, data_dir=data)
        assert done.code == 0, done
        return done

    async def both_are_up():
        return (await scrape(port))("process_up") == 2

    acme = json.loads((await run("org", "create", "Acme", "--json")).stdout)
    assert not (data / "postgres" / "postmaster.pid").exists()
    async with database_url(Settings(data_dir=data)) as url, closing(await asyncpg.connect(url)) as owner:
        assert STORES.keys() <= set(await list_tables(owner))  # those that a backup or a scrub would take

    async with serve_process(data, "--workers", 2, metrics_port=port) as served:
        client, admin = served.client(acme["clientKey"]), served.client(acme["adminKey"])
        first_key = (data / "master.key").read_text()
        await client.add("ada", "Ada keeps bees.")
        beside, url = await asyncio.gather(run("org", "create", "Søren & Co", "--json"), run("db", "url"))

        assert served.admin_key is None
        for name, created in {"Acme": acme, "Søren & Co": json.loads(beside.stdout)}.items():
            assert list(created) == ["organizationId", "adminKey", "clientKey"]
            for key in (created["adminKey"], created["clientKey"]):
                viewer = await served.client(key).call("{ viewer { organization { id name } } }")
                assert viewer["organization"] == {"id": created["organizationId"], "name": name}
        async with closing(await asyncpg.connect(url.stdout.strip())) as owner:
            assert await owner.fetchval("SELECT count(*) FROM organizations") == 2

        await eventually(both_are_up, 120)
        await asyncio.gather(run("rotate", "master-key"), run("rotate", "receipt-key"))

        assert (data / "old-master.keys").read_text() == first_key != (data / "master.key").read_text()
        assert await asyncio.gather(*(client.texts("ada") for _ in range(40))) == [["Ada keeps bees."]] * 40
        found = await scrape(port)
        assert found("operation_seconds_count", field="memories") == 40
        assert all(found("process_resident_memory_bytes", process=number) for number in "01")
        assert (await served.http.get("/metrics")).status_code == 404

        report, recovered = await asyncio.gather(
            run("doctor", "--json"), run("org", "admin", acme["organizationId"], "--revoke-others")
        )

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
