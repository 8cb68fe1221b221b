import base64
import json
import textwrap

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from joserfc.jwk import OKPKey

from app.privacy.receipts.signing import sign
from tests.support.client import failure
from tests.support.erasure import RECEIPT, erase
from tests.support.process import forgetwell
from tests.support.server import MASTER_KEY

FETCH = f"query($id: ID!) {{ erasureReceipt(id: $id) {{ {RECEIPT} }} }}"
FIND = "query($subject: SubjectInput) { erasureReceipts(subject: $subject) { nodes { id } } }"
NAMED = "query($id: ID!, $naming: SubjectInput) { erasureReceipt(id: $id) { jws(naming: $naming) } }"


def decode(part):
    return base64.urlsafe_b64decode(part + "==")


async def verified_claims(server, jws):
    """As a regulator would check it, with no code of ours."""
    [key] = (await server.http.get("/.well-known/jwks.json")).json()["keys"]
    header, payload, signature = jws.split(".")
    Ed25519PublicKey.from_public_bytes(decode(key["x"])).verify(decode(signature), f"{header}.{payload}".encode())
    assert (json.loads(decode(header))["kid"], "d" in key) == (key["kid"], False)
    return json.loads(decode(payload))


@pytest.fixture
async def receipt(acme):
    await acme.client.add("pell-1", "Rows.")
    return await erase(acme.admin, endUserRef="pell-1", identifiers=["Pell Varrow", "pv@example.com"])


async def test_a_receipt_is_signed_and_names_nobody(server, acme, receipt):
    claims = await verified_claims(server, receipt["jws"])

    assert claims == receipt["claims"]
    assert (claims["id"], claims["deleted"], claims["complete"]) == (
        receipt["id"],
        {"end_users": 1, "memories": 1},
        True,
    )
    assert claims["executedBy"]["memberId"] == (await acme.admin.call("{ viewer { member { id } } }"))["member"]["id"]
    assert {"providers", "backups", "bytes"} <= claims["outOfReach"].keys()
    assert not any(name in json.dumps(claims).lower() for name in ("pell", "varrow", "example.com"))


async def test_receipts_are_fetched_listed_and_found_by_name(acme, globex, receipt):
    later = await erase(acme.admin, identifiers=["Someone Else"])

    async def found(client, subject=None):
        return [node["id"] for node in (await client.call(FIND, subject=subject))["nodes"]]

    assert await acme.admin.call(FETCH, id=receipt["id"]) == receipt
    assert await found(acme.admin) == [later["id"], receipt["id"]]
    assert await found(acme.admin, {"identifiers": ["PELL  VARROW"]}) == [receipt["id"]]
    assert await found(acme.admin, {"endUserRef": "pell-1"}) == [receipt["id"]]
    assert await found(globex.admin) == []
    assert (await failure(globex.admin.call(FETCH, id=receipt["id"]))).code == "NOT_FOUND"
    assert (
        await failure(acme.client.call("query($id: ID!) { node(id: $id) { id } }", id=receipt["id"]))
    ).code == "FORBIDDEN"


async def test_a_receipt_is_issued_again_only_with_names_that_were_erased(server, acme, receipt):
    named = await acme.admin.call(NAMED, id=receipt["id"], naming={"identifiers": ["Pell Varrow"]})

    assert (await verified_claims(server, named["jws"]))["subject"]["names"] == ["Pell Varrow"]
    error = await failure(
        acme.admin.call(NAMED, id=receipt["id"], naming={"identifiers": ["Pell Varrow", "Ann Other"]})
    )
    assert error.code == "INVALID_INPUT"


async def test_the_command_verifies_a_receipt_however_it_was_saved(server, receipt, tmp_path):
    keys, file = tmp_path / "keys.json", tmp_path / "receipt"
    keys.write_text((await server.http.get("/.well-known/jwks.json")).text, encoding="utf-8-sig")
    answer = json.dumps({"data": {"erasureExecute": {"receipt": receipt}}}, indent=2)

    for saved in (receipt["jws"], answer, "\ufeff" + "\r\n".join(textwrap.wrap(receipt["jws"], 76)) + "\r\n"):
        file.write_text(saved)
        checked = await forgetwell("receipt", "verify", file, "--jwks", keys, "--json", data_dir=tmp_path / "none")
        assert (checked.code, json.loads(checked.stdout), checked.stderr) == (0, receipt["claims"], "")
    own = await forgetwell("receipt", "verify", file, database_url=server.runtime.db.url, master_key=MASTER_KEY)
    assert (own.code, receipt["id"] in own.stdout) == (0, True)


async def test_the_command_refuses_what_it_cannot_vouch_for(server, receipt, tmp_path):
    keys, file = tmp_path / "keys.json", tmp_path / "receipt"
    keys.write_text((await server.http.get("/.well-known/jwks.json")).text)
    header, _, signature = receipt["jws"].split(".")
    altered = (
        base64.urlsafe_b64encode(json.dumps(receipt["claims"] | {"deletedTotal": 9}).encode()).decode().rstrip("=")
    )
    cases = [
        (f"{header}.{altered}.{signature}".encode(), ["--jwks", keys], "NOT VALID"),
        (
            sign(receipt["claims"], OKPKey.generate_key("Ed25519", auto_kid=True)).encode(),
            ["--jwks", keys],
            "NOT VALID",
        ),
        (f"{receipt['jws']}\n{header}.{altered}.".encode(), ["--jwks", keys], "NOT VALID"),
        (receipt["jws"][:-20].encode(), ["--jwks", keys], "no whole receipt"),
        (f"Reçu {receipt['jws']}".encode("latin-1"), ["--jwks", keys], "not UTF-8"),
        (receipt["jws"].encode(), ["--jwks", file], "not a JWK set"),
        (receipt["jws"].encode(), [], "pass it with --jwks"),
    ]

    for saved, options, complaint in cases:
        file.write_bytes(saved)
        checked = await forgetwell("receipt", "verify", file, *options, data_dir=tmp_path / "none")
        assert (checked.code, checked.stdout, complaint in checked.stderr) == (1, "", True)


async def test_a_receipt_does_not_vouch_for_another_clients_user(acme):
    first_id = (await acme.client.call("{ viewer { apiClient { id } } }"))["apiClient"]["id"]
    _, other_id = await acme.new_client()
    await acme.client.add("carol", "Rows.")

    receipt = await erase(acme.admin, endUserRef="carol", apiClientIds=[other_id])

    intact = {"endUserRef": "carol", "apiClientIds": [first_id]}
    assert receipt["claims"]["subject"]["apiClientIds"] == [other_id]
    assert (await acme.admin.call(FIND, subject=intact))["nodes"] == []
    assert (await failure(acme.admin.call(NAMED, id=receipt["id"], naming=intact))).code == "INVALID_INPUT"
