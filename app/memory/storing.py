"""Writing memories of any kind into a space, with the columns by which they are found."""

import asyncio
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from app.core.database import Tx
from app.core.fairness.pacing import paced
from app.core.keys.ciphers import OrgKeys
from app.core.limits import Limits
from app.core.models import now
from app.core.prepared import Inserter
from app.core.text.words import normalize
from app.memory.filters import hash_tags
from app.memory.models import Memory, MemoryKind, Space
from app.memory.ranking import terms_of
from app.memory.spaces import owners_of, take_versions

OFF_LOOP_CHARACTERS = 5_000

_insert_memories = Inserter(Memory)


def check_fields(limits: Limits, path: str, fields: Mapping[str, Any]) -> None:
    if "text" in fields:
        limits.check_text(f"{path}text", fields["text"])
    limits.check_metadata(f"{path}metadata", fields.get("meta"))
    tags = fields.get("tags") or ()
    limits.check(f"The number of `{path}tags`", len(tags), "max_tags")
    for number, tag in enumerate(tags):
        limits.check_label(f"{path}tags[{number}]", tag)


async def store_memories(tx: Tx, space: Space, rows: Sequence[dict[str, Any]], **shared: Any) -> list[Memory]:
    """Into a space that was just opened. A row may bring its `terms`."""
    versions = await take_versions(tx, space, changed=len(rows), added=len(rows))
    numbered = [
        row | await search_columns(tx, shared | row, row.get("terms")) | {"position": version, "version": version}
        async for row, version in paced(zip(rows, versions, strict=True))
    ]
    return await _insert_memories(tx, numbered, **owners_of(space), updated_at=now(), **shared)


async def search_columns(tx: Tx, row: Mapping[str, Any], terms: list[int] | None = None) -> dict[str, Any]:
    keys = tx.caller.keys
    find = partial(
        terms_of, row["text"], speaker=row.get("speaker"), occurred_at=row["occurred_at"], hash=keys.hash_term
    )
    if terms is None:
        terms = await asyncio.to_thread(find) if len(row["text"]) > OFF_LOOP_CHARACTERS else find()
    text_hash = hash_text(keys, row["text"]) if row["kind"] == MemoryKind.FACT else None
    return {"terms": terms, "tag_hashes": hash_tags(keys, row.get("tags") or ()), "text_hash": text_hash}


def hash_text(keys: OrgKeys, text: str) -> bytes:
    """The same whatever the case, spacing or final stop. Other signs count: "-5" is not "5", nor "C#" "C++"."""
    return keys.hash("fact", " ".join(normalize("NFKC", text).casefold().split()).rstrip(" .!。"))
