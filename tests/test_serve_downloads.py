"""A first start on a bad network. Ports on loopback stand in for the hosts that it downloads from."""

import asyncio
import signal

import pytest

from app.core.postgres.programs import install_programs
from app.settings import Settings
from tests.support.process import forgetwell, free_port, serve_process, start_process


def network_at(port, tmp_path):
    """Variables that send every download to one local port."""
    url = f"http://127.0.0.1:{port}"
    proxy = {"HTTPS_PROXY": url, "https_proxy": url, "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
    return {**proxy, "HF_ENDPOINT": url, "HF_HUB_CACHE": str(tmp_path / "hub")}


@pytest.fixture
async def cache_with_postgres(tmp_path):
    """And without the model."""
    installed = (await install_programs(Settings().cache_dir)).parent
    cache_dir = tmp_path / "cache"
    cache_dir.mkdir()
    (cache_dir / installed.name).symlink_to(installed)
    return cache_dir


async def test_a_failed_download_of_postgres_says_what_to_do(tmp_path):
    result = await forgetwell(
        "serve",
        env=network_at(free_port(), tmp_path),
        data_dir=tmp_path,
        cache_dir=tmp_path / "cache",
        port=free_port(),
    )

    assert result.code == 1
    assert "run the command again" in result.stderr and "FORGETWELL_DATABASE_URL" in result.stderr
    assert "Traceback" not in result.stderr


async def test_after_a_failed_download_of_the_model_recall_searches_by_words(tmp_path, cache_with_postgres):
    network = network_at(free_port(), tmp_path)
    async with serve_process(tmp_path / "data", env=network, cache_dir=cache_with_postgres) as served:
        await served.client().add("ada", "Plays the cello.", "Lives in Lisbon.")

        assert await served.client().recalled("ada", "cello", limit=1) == ["Plays the cello."]
        assert "Could not load the embedding model" in served.output and "by words alone" in served.output
        assert "Traceback" not in served.output


@pytest.mark.parametrize("download", ["postgres", "model"])
async def test_ctrl_c_ends_a_download_that_hangs(tmp_path, cache_with_postgres, download):
    cache_dir = cache_with_postgres if download == "model" else tmp_path / "empty"
    connections = asyncio.Queue()
    async with await asyncio.start_server(lambda _, writer: connections.put_nowait(writer), "127.0.0.1", 0) as silent:
        network = network_at(silent.sockets[0].getsockname()[1], tmp_path)
        async with start_process(tmp_path / "data", env=network, cache_dir=cache_dir) as starting:
            connection = await asyncio.wait_for(connections.get(), 60)

            assert await starting.stop(signal.SIGINT) == -signal.SIGINT
            connection.close()

    assert "Traceback" not in starting.output
    assert not (tmp_path / "data" / "postgres" / "postmaster.pid").exists()
