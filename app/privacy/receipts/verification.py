"""`forgetwell receipt verify`."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

from joserfc.jwk import KeySet

from app.core.errors import OperatorError
from app.files.reading.text import as_text
from app.privacy.pages import hash_page
from app.privacy.receipts.continuity import ChainProblem, Link, find_breaks
from app.privacy.receipts.signing import read_keys, verify_all
from app.settings import Settings

_MARKUP = re.compile("<(!doctype|html|head|body|main|div|table|h1|p|code)[\\s>/]", re.IGNORECASE)


def read_file(path: Path) -> str:
    try:
        return as_text(BytesIO(path.read_bytes())).read()  # it may be a pipe
    except OSError as error:
        raise OperatorError(f"Cannot read {path} ({error.strerror}).") from None
    except UnicodeDecodeError:
        raise OperatorError(f"{path} is not UTF-8 text. Save it in that encoding.") from None


async def own_public_keys(settings: Settings) -> str:
    # Imported here, because checking against a saved key set needs no database.
    from app.core.keys.keyring import read_keyring
    from app.core.keys.master_keys import MasterKeys
    from app.core.postgres.catalog import long_session
    from app.core.postgres.cluster import database_url

    if not settings.database_url and not (settings.data_dir / "postgres").exists():
        raise OperatorError(
            f"There is no Forgetwell in {settings.data_dir} whose key could check this. "
            "Save the issuing server's /.well-known/jwks.json, and pass it with --jwks."
        )
    async with database_url(settings) as url, long_session(url, "read the keys of") as driver:
        return json.dumps((await read_keyring(MasterKeys(settings), driver)).public_keys())


def verify_files(paths: Sequence[Path], public_keys: str, *, as_json: bool, allow_gaps: bool) -> bool:
    """Prints each receipt, and returns whether all are complete. Raises if any is not valid, or the chain is broken."""
    keys = read_keys(public_keys)
    receipts = [each for path in paths for each in _verify_file(path, keys).items()]
    chains: defaultdict[str, list[Link]] = defaultdict(list)
    for token, claims in receipts:
        print(json.dumps(claims) if as_json else _summarize(claims))
        chains[claims["organizationId"]].append(Link.of(token, claims))
    problems = []
    for org_id, links in chains.items():
        first, last = min(link.sequence for link in links), max(link.sequence for link in links)
        breaks = find_breaks(links, first=first)
        excused = ChainProblem.MISSING if allow_gaps else None
        problems += [f"{org_id}: {each}" for each in breaks if each.problem is not excused]
        if first < last and not (breaks or as_json):
            print(f"The chain of {org_id} is unbroken from receipt {first} to receipt {last}.")
    if problems:
        raise OperatorError("\n".join(["THE CHAIN IS BROKEN.", *problems]))
    return all(claims["complete"] for _, claims in receipts)


def _verify_file(path: Path, keys: KeySet) -> dict[str, Any]:
    """What a file shows beside a signature must be what was signed, or a reader could be misled by a valid one."""
    text = read_file(path)
    try:
        receipts = verify_all(text, keys)
        if not _shows_what_is_signed(path, text, receipts):
            raise OperatorError("NOT VALID. The signature holds, but the file shows something other than was signed.")
    except OperatorError as error:
        raise OperatorError(f"{path}: {error}") from None
    return receipts


def _shows_what_is_signed(path: Path, text: str, receipts: dict[str, Any]) -> bool:
    objects = _read_objects(text) or [each for line in text.splitlines() for each in _read_objects(line)]
    if path.suffix.lower() in (".html", ".htm") or (_MARKUP.search(text) and not objects):
        return all(claims.get("pageHash") == hash_page(text.replace(token, "")) for token, claims in receipts.items())
    if text.count('"claims"') > sum("claims" in each for each in objects):  # some are in JSON that cannot be checked
        return False
    shown = [(each["claims"], receipts.get(str(each["jws"]))) for each in objects if each.keys() >= {"claims", "jws"}]
    return all(signed and claims in (signed, _without_names(signed)) for claims, signed in shown)


def _read_objects(text: str) -> list[dict[str, Any]]:
    """Every object in a JSON value, unless it is invalid or has a key twice: a reader may take the other value."""
    objects = []

    def note(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        objects.append(found := dict(pairs))
        if len(found) < len(pairs):
            raise ValueError("A key is repeated.")
        return found

    try:
        json.loads(text, object_pairs_hook=note)
    except (ValueError, RecursionError):
        return []
    return objects


def _without_names(claims: dict[str, Any]) -> dict[str, Any]:
    """The API's `claims` are the original's, even beside a `jws` that names the subject."""
    original = claims | {"subject": {name: value for name, value in claims["subject"].items() if name != "names"}}
    return {name: value for name, value in original.items() if name != "copyOf"}


def _summarize(claims: Any) -> str:
    deleted = ", ".join(f"{store} {count:,}" for store, count in claims["deleted"].items())
    lines = {
        "Receipt": f"{claims['id']} ({claims['kind'].lower()}, number {claims['chain']['sequence']})",
        "Organization": claims["organizationId"],
        "Subject": json.dumps(claims["subject"]["names"], ensure_ascii=False) if "names" in claims["subject"] else "",
        "Ref under": ", ".join(claims["subject"]["apiClientIds"]),
        "Executed at": claims["executedAt"],
        "Deleted": f"{claims['deletedTotal']:,} records" + (f" ({deleted})" if deleted else ""),
        "Sent to": ", ".join(sorted({f"{each['host']} ({each['terms']})" for each in claims.get("providers", ())})),
        "Complete": "yes" if claims["complete"] else "NO: the check after deleting still found records",
    }
    return "\n".join(
        ["The signature is valid.", *(f"  {name + ':':14}{value}" for name, value in lines.items() if value)]
    )
