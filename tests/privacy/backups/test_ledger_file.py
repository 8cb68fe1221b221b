import asyncio
import shutil
from uuid import uuid4

import pytest

from app.core.errors import OperatorError
from app.core.keys.keyring import Keyring
from app.core.ledger.file import LedgerFile
from app.core.ledger.lines import Lines, key_of
from app.core.ledger.service import Ledger, deletion_of
from app.core.models import now
from app.settings import Settings
from tests.support.erasure import erase


def new_entry():
    return deletion_of(uuid4(), now())


def ledger_at(path, secret=b"secret"):
    return LedgerFile(path, Lines(secret))


async def write(path, entries, **options):
    await ledger_at(path).create()
    await ledger_at(path, **options).append(entries)


async def keys_in(path, **options):
    return (await ledger_at(path, **options).read(lambda _: True))[0]


async def test_writers_take_turns(tmp_path):
    batches = [[new_entry() for _ in range(100)] for _ in range(8)]

    await asyncio.gather(*(write(tmp_path / "ledger", batch) for batch in batches))

    assert await keys_in(tmp_path / "ledger") == {key_of(entry) for batch in batches for entry in batch}
    assert (tmp_path / "ledger").stat().st_mode & 0o077 == 0


async def test_a_last_line_may_be_torn_anywhere(tmp_path):
    path, (first, torn, later) = tmp_path / "ledger", (new_entry() for _ in range(3))
    await write(path, [first, torn])
    whole = path.read_bytes()

    for missing in (1, 2, 70, len(whole) // 2 - 1):
        path.write_bytes(whole[:-missing])
        kept = {key_of(first), key_of(torn if missing == 1 else first)}
        assert await keys_in(path) == kept
        await ledger_at(path).append([later])
        assert await keys_in(path) == kept | {key_of(later)}


async def test_other_line_ends_are_never_taken_for_a_torn_line(tmp_path):
    path, entries = tmp_path / "ledger", [new_entry(), new_entry()]
    await write(path, entries)
    whole = path.read_bytes()

    path.write_bytes(whole.replace(b"\n", b"\r\n"))
    assert await keys_in(path) == set(map(key_of, entries))
    path.write_bytes(whole.replace(b"\n", b"\r"))
    with pytest.raises(OperatorError, match="line 1"):
        await keys_in(path)


async def test_an_altered_line_or_another_key_is_refused(tmp_path):
    path, entries = tmp_path / "ledger", [new_entry(), new_entry()]
    await write(path, entries)
    whole = path.read_text()

    with pytest.raises(OperatorError, match=r"line 1 .* another master key"):
        await keys_in(path, secret=b"another")
    for damaged in (
        whole.replace(str(entries[1].id), str(uuid4())),
        whole[:-9] + "\n",
        whole.replace("\n", "\n[]\n", 1),
    ):
        path.write_text(damaged)
        with pytest.raises(OperatorError, match="line 2 "):
            await keys_in(path)


async def test_a_ledger_that_was_lost_or_cut_is_written_again_at_start(site, logs, tmp_path):
    async with site.serving(ledger_url=None, data_dir=tmp_path) as server:
        await erase((await server.new_org()).admin, identifiers=["Pell Varrow"])
        [path] = tmp_path.glob("ledger*")
        ids = await server.runtime.use(Ledger).storage.read(lambda _: False)
    assert len(ids[0]) == 3 and "Set FORGETWELL_LEDGER_URL" in logs.getvalue()

    path.write_bytes(path.read_bytes()[:20])
    async with site.serving(ledger_url=path.as_uri()) as server:
        assert await server.runtime.use(Ledger).storage.read(lambda _: False) == ids


async def test_the_default_ledger_has_a_copy_for_each_data_folder_or_warns(server, tmp_path, logs):
    def default(folder, copies="copies"):
        settings = Settings(data_dir=tmp_path / folder, ledger_copy_dir=tmp_path / copies)
        return Ledger(settings, server.runtime.use(Keyring)).storage

    async def held(*place):
        return (await default(*place).read(lambda _: False))[0]

    secret = server.runtime.use(Keyring).ledger_key
    upgraded, in_trial = new_entry(), new_entry()
    await write(tmp_path / "data" / "ledger.jsonl", [upgraded], secret=secret)  # from before there was a copy
    await held("data")
    shutil.copytree(tmp_path / "data", tmp_path / "trial")
    await default("trial").append([in_trial])
    shutil.rmtree(tmp_path / "data")

    assert await held("data") == await keys_in(tmp_path / "data" / "ledger.jsonl", secret=secret) == {key_of(upgraded)}
    (tmp_path / "no folder").touch()
    assert await held("trial", "no folder") == {key_of(upgraded), key_of(in_trial)}
    assert "FORGETWELL_LEDGER_COPY_DIR" in logs.getvalue()


@pytest.mark.parametrize("url", ["ftp://host/ledger", "ledger.jsonl", "file://ledger", "/data/postgres/ledger"])
def test_a_place_that_is_not_safe_or_clear_is_refused(server, url):
    with pytest.raises(OperatorError, match="FORGETWELL_LEDGER_URL must"):
        _ = Ledger(Settings(data_dir="/data", ledger_url=url), server.runtime.use(Keyring)).storage
