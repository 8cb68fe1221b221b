"""A mistake in the set-up gets a message that says what to change, and no traceback."""

import socket

import asyncpg
import pytest

from app.core.errors import OperatorError
from app.core.migrate import migrate
from app.settings import Settings
from tests.support.process import forgetwell, free_port
from tests.support.server import MASTER_KEY, create_database


@pytest.fixture
def refusal(tmp_path):
    """What `forgetwell serve` says as it refuses to start."""

    async def serve(*arguments, **settings):
        result = await forgetwell("serve", *arguments, **{"data_dir": tmp_path, "port": free_port(), **settings})
        assert (result.code, result.stdout) == (1, "")
        assert "Traceback" not in result.stderr
        return result.stderr

    return serve


async def test_a_port_in_use_is_refused_before_anything_is_created(refusal, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in await refusal("--port", taken.getsockname()[1])
    assert not any(tmp_path.iterdir())


async def test_an_address_beyond_loopback_needs_tls_or_a_stated_proxy(refusal):
    message = await refusal("--host", "0.0.0.0")
    assert "FORGETWELL_TLS_CERT_FILE" in message and "FORGETWELL_TRUSTED_PROXIES" in message


async def test_a_certificate_that_cannot_be_read_is_refused(refusal, tmp_path):
    assert "PEM certificate" in await refusal(tls_cert_file=tmp_path / "missing.pem")


def test_settings_from_a_file_that_was_saved_on_windows_mean_the_same(monkeypatch, tmp_path):
    for name, value in {"DATA_DIR": tmp_path, "LOG_LEVEL": "Debug ", "DATABASE_URL": ""}.items():
        monkeypatch.setenv(f"FORGETWELL_{name}", f"{value}\r")

    settings = Settings()

    assert (settings.data_dir, settings.log_level, settings.database_url) == (tmp_path.resolve(), "debug", None)


async def test_bad_settings_are_named_and_their_values_are_not(refusal):
    message = await refusal(max_page_items="plenty", log_level="chatty")
    assert "FORGETWELL_MAX_PAGE_ITEMS" in message and "FORGETWELL_LOG_LEVEL" in message
    assert "plenty" not in message


async def test_a_data_folder_that_cannot_be_made_is_refused(refusal, tmp_path):
    (tmp_path / "file").touch()
    assert "FORGETWELL_DATA_DIR" in await refusal(data_dir=tmp_path / "file" / "data")


async def test_an_external_database_needs_a_master_key(refusal, postgres):
    assert "needs FORGETWELL_MASTER_KEY" in await refusal(database_url=await create_database(postgres))


async def test_an_unreachable_database_is_reported_without_its_password(refusal):
    url = f"postgresql://ada:hunter2@127.0.0.1:{free_port()}/memory"
    message = await refusal(database_url=url, master_key=MASTER_KEY)
    assert "FORGETWELL_DATABASE_URL" in message and "hunter2" not in message


async def test_an_assets_folder_without_graphiql_is_refused_before_keys_are_made(refusal, postgres, tmp_path):
    url = await create_database(postgres)
    assert "npm install" in await refusal(database_url=url, master_key=MASTER_KEY, assets_dir=tmp_path)


async def test_a_database_from_a_newer_release_is_refused(postgres):
    url = await create_database(postgres)
    await migrate(url)
    owner = await asyncpg.connect(url)
    await owner.execute("UPDATE alembic_version SET version_num = '9999'")
    await owner.close()

    with pytest.raises(OperatorError, match="newer Forgetwell"):
        await migrate(url)
