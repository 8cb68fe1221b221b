import asyncio
import hashlib

import pytest

from app.privacy.models import ReceiptKind
from app.privacy.receipts.chain import issue, put_back
from tests.support.client import failure
from tests.support.erasure import erase

CHAIN = "{ receiptChain { length headHash intact breaks { problem first last } } }"
LIST = "query($kind: ReceiptKind) { erasureReceipts(kind: $kind) { nodes { kind sequence hash deletedTotal } } }"


@pytest.fixture
async def receipts(acme):
    return [await erase(acme.admin, endUserRef=f"u{number}") for number in range(4)]


async def breaks(org):
    return [tuple(each.values()) for each in (await org.admin.call(CHAIN))["breaks"]]


async def lose(server, org, *numbers):
    await server.sql("DELETE FROM erasure_receipts WHERE org_id = $1 AND sequence = ANY($2)", org.id, numbers)


async def test_each_receipt_signs_its_number_and_the_hash_of_the_last(acme, globex, receipts):
    hashes = [hashlib.sha256(receipt["jws"].encode()).hexdigest() for receipt in receipts]

    assert [receipt["claims"]["chain"] for receipt in receipts] == [
        {"sequence": number, "previousHash": previous} for number, previous in enumerate([None, *hashes[:3]], 1)
    ]
    assert await acme.admin.call(CHAIN) == {"length": 4, "headHash": hashes[3], "intact": True, "breaks": []}
    assert await globex.admin.call(CHAIN) == {"length": 0, "headHash": None, "intact": True, "breaks": []}
    assert (await failure(acme.client.call(CHAIN))).code == "FORBIDDEN"


async def test_receipts_of_any_kind_issued_at_once_share_one_chain(server, acme, monkeypatch):
    monkeypatch.setattr("app.privacy.receipts.chain.BATCH_RECEIPTS", 2)
    ctx = await server.context(acme)

    async def hand_over():
        async with ctx.write() as tx:
            await issue(ctx, tx, ReceiptKind.HANDOVER, {})

    await asyncio.gather(erase(acme.admin, endUserRef="u1"), *(hand_over() for _ in range(5)))

    assert sorted(node["sequence"] for node in (await acme.admin.call(LIST))["nodes"]) == [1, 2, 3, 4, 5, 6]
    assert len((await acme.admin.call(LIST, kind="HANDOVER"))["nodes"]) == 5
    assert await breaks(acme) == []


async def test_a_missing_receipt_shows_even_if_it_was_the_newest_until_it_is_put_back(server, acme, receipts):
    await lose(server, acme, 1, 3, 4)
    assert await breaks(acme) == [("MISSING", 1, 1), ("MISSING", 3, 4)]
    assert (await erase(acme.admin, endUserRef="u5"))["claims"]["chain"]["sequence"] == 5

    async with (await server.context(acme)).write() as tx:
        stored = [await put_back(tx, receipt["jws"]) for receipt in reversed(receipts)]

    assert ([row and row.sequence for row in stored], await breaks(acme)) == ([4, 3, None, 1], [])


async def test_an_altered_or_swapped_receipt_shows(server, acme, receipts):
    change = "UPDATE erasure_receipts SET jws = $3 WHERE org_id = $1 AND sequence = $2"
    header, _, signature = receipts[1]["jws"].split(".")
    await server.sql(change, acme.id, 2, f"{header}.{receipts[0]['jws'].split('.')[1]}.{signature}")
    await server.sql(change, acme.id, 4, receipts[2]["jws"])

    assert await breaks(acme) == [("ALTERED", 2, 2), ("ALTERED", 4, 4)]


async def test_a_chain_that_went_on_from_an_old_backup_shows_its_fork(server, acme):
    lost = await erase(acme.admin, endUserRef="u1")
    await lose(server, acme, 1)
    await server.sql("DELETE FROM receipt_chains WHERE org_id = $1", acme.id)
    await erase(acme.admin, endUserRef="u2")

    async with (await server.context(acme)).write() as tx:
        await put_back(tx, lost["jws"])

    assert await breaks(acme) == [("FORKED", 1, 1)]
