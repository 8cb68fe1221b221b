"""The real command, from its first start on. A start takes seconds, so each test does a lot."""

import asyncio
import json
import os
import re
import signal
import ssl
import stat
from contextlib import suppress

import asyncpg
import httpx
import psutil
import trustme

from app.core.postgres.cluster import embedded_url
from tests.support.client import ApiError, eventually
from tests.support.process import forgetwell, free_port, has_ended, postmaster, serve_process
from tests.support.server import MASTER_KEY, create_database
from tests.support.sessions import accept

FACTS = ["Is allergic to peanuts.", "Plays the cello on Sundays.", "Lives in Lisbon."]


def workers(served):
    children = psutil.Process(served.process.pid).children()
    return [child for child in children if not has_ended(child) and "--multiprocessing-fork" in child.cmdline()]


async def shell(script):
    process = await asyncio.create_subprocess_shell(
        script, stdout=asyncio.subprocess.PIPE, env=os.environ | {"no_proxy": "*"}
    )
    return (await process.communicate())[0]


async def test_a_first_start_prints_keys_and_a_query_and_recalls_by_meaning(tmp_path):
    async with serve_process(tmp_path / "data") as served:
        instructions = "\n".join(re.findall(r"^  .*", served.output.partition("only this once")[2], re.MULTILINE))
        client = served.client()
        await client.add("ada", *FACTS)
        await client.embedded("ada")

        assert json.loads(await shell(instructions))["data"]["viewer"]["organization"]["name"] == "My organization"
        assert await client.recalled("ada", "Which instrument?", limit=1) == [FACTS[1]]
        assert served.output.count(served.admin_key) == served.output.count(served.client_key) == 1
        secret = re.search(rf"^{served.url}/#/invitation/(\S+)", served.output, re.MULTILINE)[1]
        await accept(served, secret, email="admin@example.com")
        assert (await served.http.get("/")).is_success and (await served.http.get("/console/main.js")).is_success
        page = await served.http.get("/graphql", headers={"Accept": "text/html"})
        assert page.is_success and (await served.http.get("/assets/graphiql.js")).is_success
        assert stat.S_IMODE((tmp_path / "data" / "master.key").stat().st_mode) == 0o600


async def test_data_outlives_a_stop_and_opens_only_under_its_master_key(tmp_path):
    data_dir = tmp_path / "a folder with spaces, 'quotes' and ü" / ("long" * 50) / ("path" * 50)
    async with serve_process(data_dir) as first:
        await first.client().add("ada", *FACTS)
        postgres = postmaster(data_dir)
        assert await first.stop(signal.SIGTERM) == 0
        assert has_ended(postgres)

    key = (data_dir / "master.key").read_text()
    (data_dir / "master.key").unlink()
    missing, wrong = await asyncio.gather(
        forgetwell("serve", data_dir=data_dir, port=free_port()),
        forgetwell("serve", data_dir=data_dir, port=free_port(), master_key=MASTER_KEY),
    )
    assert missing.code == 1 and "master.key is missing" in missing.stderr
    assert wrong.code == 1 and "not the one that sealed" in wrong.stderr
    assert not (data_dir / "master.key").exists()
    assert not (data_dir / "postgres" / "postmaster.pid").exists()

    async with serve_process(data_dir, master_key=key) as second:
        assert "KEY" not in second.output
        assert sorted(await second.client(first.client_key).texts("ada")) == sorted(FACTS)
        postgres = postmaster(data_dir)
        assert await second.stop(signal.SIGINT) == 0
        assert has_ended(postgres)
    assert "Traceback" not in first.output + second.output


async def test_two_workers_serve_tls_from_an_external_database(tmp_path, postgres):
    authority, trust = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(trust)
    certificate = authority.issue_cert("127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(tmp_path / "cert.pem")
    certificate.private_key_pem.write_to_path(tmp_path / "key.pem")
    settings = {
        "database_url": await create_database(postgres),
        "master_key": MASTER_KEY,
        "tls_cert_file": tmp_path / "cert.pem",
        "tls_key_file": tmp_path / "key.pem",
    }

    async def replacement():
        return [worker for worker in workers(served) if worker != killed]

    async with serve_process(tmp_path / "data", "--workers", 2, verify=trust, **settings) as served:
        assert served.url.startswith("https://")
        await served.client().add("ada", *FACTS)
        await served.client().embedded("ada")
        [killed] = workers(served)
        killed.kill()
        [worker] = await eventually(replacement)

        # With the main process paused, a new connection can only be the worker's.
        served.process.send_signal(signal.SIGSTOP)
        try:
            async with httpx.AsyncClient(base_url=served.url, verify=trust, timeout=60, trust_env=False) as served.http:
                assert await served.client().recalled("ada", "Which instrument?", limit=1) == [FACTS[1]]
        finally:
            served.process.send_signal(signal.SIGCONT)

        assert await served.stop(signal.SIGINT) == 0
        assert has_ended(worker)
    assert "Traceback" not in served.output and "timeout graceful shutdown" not in served.output
    assert not (tmp_path / "data" / "postgres").exists()


async def test_the_logs_hold_no_content_query_or_key_after_bad_requests(tmp_path):
    secret = "zanzibar"
    async with serve_process(tmp_path, log_level="debug") as served:
        client, http, announcement = served.client(), served.http, served.output
        await client.add(secret, f"Lives in {secret}.")
        await client.recall(secret, secret)
        await client.post(f"{{ {secret} ")
        await client.post(f"{{ {secret} }}")
        await client.post("query($n: Int) { members(first: $n) { totalCount } }", n=secret)
        await client.post(f'{{ node(id: "{secret}") {{ id }} }}')
        await client.with_key(secret).post("{ __typename }")
        await client.pinned(f"{secret} with a space").post("{ __typename }")
        await http.post("/graphql", content=f'{{"{secret}', headers={"Content-Type": "application/json"})
        await http.get(f"/{secret}", params={"query": secret})
        await http.get("/graphql", params={"query": secret}, headers={"Upgrade": secret, "Connection": "upgrade"})
        reader, writer = await asyncio.open_connection(http.base_url.host, http.base_url.port)
        writer.write(f"{secret} {client.key}\r\n\r\n".encode())
        await reader.read()
        writer.close()

        # A fault inside Postgres, whose error quotes the row.
        owner = await asyncpg.connect(embedded_url(tmp_path))
        await owner.execute("ALTER TABLE memories ADD CHECK (false) NOT VALID")
        await owner.close()
        with suppress(ApiError):
            await client.add(secret, secret)
        await served.printed('"level": "error"')

    logs = served.output.removeprefix(announcement) + (tmp_path / "postgres.log").read_text()
    for private in (secret, served.client_key, served.admin_key, "memoryAdd", "Failing row"):
        assert private not in logs
