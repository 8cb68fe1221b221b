"""Writing entities, mentions and aliases into one space, in a fixed number of statements.

The space stays locked from `open` until the transaction ends, so two writers cannot both find a name unknown.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, Self
from uuid import UUID

from sqlalchemy import ARRAY, LargeBinary, any_, literal, select

from app.core.database import Tx, among
from app.core.errors import not_found
from app.core.fairness.pacing import paced
from app.core.models import TenantRow, new_id
from app.core.prepared import Inserter
from app.knowledge.graph.aliases import NAMES, Spelling, collect_aliases, hash_alias, hash_words
from app.knowledge.graph.drafts import EntityRef, NewAlias, NewEntity
from app.knowledge.graph.models import ROLES, Alias, AliasKind, AliasOrigin, AliasSource, Entity, EntityKind, Mention
from app.knowledge.graph.resolution import Directory, Known
from app.memory.embedding import EMBEDDED, Embedded
from app.memory.models import Space
from app.memory.spaces import owners_of, take_versions

_INSERTERS = {model: Inserter(model) for model in (Entity, Mention, Alias, AliasSource, *ROLES)}

EMBEDDED.append(Embedded(Alias, [Alias.text], str))


class GraphWriter:
    def __init__(self, tx: Tx, space: Space, author_id: UUID | None, origin: AliasOrigin) -> None:
        self.tx = tx
        self.is_shared = space.end_user_id is None
        self.author_id = author_id if self.is_shared else None
        self.known: dict[EntityRef, Known] = {}
        self.old_mention_ids: list[UUID] = []
        self._space = space
        self.origin = origin
        self._directory = Directory()
        self._mentions: dict[tuple[UUID, UUID | None, bool], UUID] = {}
        self._sources: set[tuple[UUID, UUID]] = set()
        self._rows: defaultdict[type[TenantRow], list[dict[str, Any]]] = defaultdict(list)

    @classmethod
    async def open(cls, tx: Tx, space_id: UUID, author_id: UUID | None, origin: AliasOrigin) -> Self:
        return cls(tx, await tx.get_row(Space, space_id, lock=True), author_id, origin)

    @property
    def entity_ids(self) -> set[UUID]:
        return {entity.id for entity in self.known.values()}

    async def resolve(self, refs: Iterable[EntityRef]) -> None:
        """Find or create each entity, and put it in `known`."""
        distinct = list(dict.fromkeys(refs))
        drafts = {ref: self.spell(ref) async for ref in paced(distinct) if isinstance(ref, NewEntity)}
        await self._load([ref for ref in distinct if isinstance(ref, UUID)], drafts.values())
        # The best described first, so that "Orla" can find an "Orla Finch" who arrives with her.
        async for draft, aliases in paced(sorted(drafts.items(), key=lambda each: _vagueness(each[1]))):
            entity = self.known[draft] = self._directory.resolve(draft.kind, aliases) or self.create(draft.kind)
            for alias in aliases:
                self._alias(entity, alias)

    async def read_mentions(self, fact_ids: Iterable[UUID]) -> None:
        """After `resolve`: what was written before for these facts, or with no fact, is not written again."""
        standing = Mention.fact_id.is_(None) & among(Mention.entity_id, self.entity_ids)
        query = select(Mention).where(among(Mention.fact_id, fact_ids) | standing)
        for row in await self.tx.scalars(query):
            if (row.space_id, row.author_id) == (self._space.id, self.author_id):
                self._mentions[row.entity_id, row.fact_id, row.is_about] = row.id
                self.old_mention_ids.append(row.id)
        if self.old_mention_ids:
            sources = select(AliasSource).where(among(AliasSource.mention_id, self.old_mention_ids))
            self._sources = {(row.alias_id, row.mention_id) for row in await self.tx.scalars(sources)}

    def spell(self, draft: NewEntity) -> list[Spelling]:
        return collect_aliases((NewAlias(draft.name), *draft.aliases), draft.kind, self.origin)

    def create(self, kind: EntityKind) -> Known:
        """It must be given a mention, or nothing would ever delete it."""
        return Known(self.add(Entity, kind=kind), kind)

    def mention(
        self, entity: Known, fact_id: UUID | None, aliases: Iterable[Spelling], *, is_about: bool = True
    ) -> UUID:
        """Tie an entity to a fact, and rest on that the aliases that the fact gave."""
        key = (entity.id, fact_id, is_about)
        if key not in self._mentions:
            whose = {"entity_id": entity.id, "fact_id": fact_id, "author_id": self.author_id}
            self._mentions[key] = self.add(Mention, **whose, is_about=is_about)
        for alias in aliases:
            self.rest(entity, alias, self._mentions[key])
        return self._mentions[key]

    def rest(self, entity: Known, alias: Spelling, mention_id: UUID) -> UUID:
        alias_id = self._alias(entity, alias)
        if (alias_id, mention_id) not in self._sources:
            self._sources.add((alias_id, mention_id))
            self.add(AliasSource, alias_id=alias_id, mention_id=mention_id)
        return alias_id

    def add(self, model: type[TenantRow], **values: Any) -> UUID:
        self._rows[model].append({"id": (row_id := new_id()), **values})
        return row_id

    async def save(self) -> None:
        """Call it once, at the end."""
        space = self._space
        if names := [row for row in self._rows[Alias] if row["kind"] in NAMES and row["origin"] != AliasOrigin.DERIVED]:
            for row, version in zip(
                names, await take_versions(self.tx, space, changed=len(names), added=0), strict=True
            ):
                row["version"] = version
        for model, insert in _INSERTERS.items():
            await insert(self.tx, self._rows[model], **owners_of(space))

    def _alias(self, entity: Known, alias: Spelling) -> UUID:
        for alias_id, held in entity.aliases.items():
            if held.key == alias.key:
                return alias_id
        keys = self.tx.caller.keys
        hashes = {"text_hash": hash_alias(keys, alias.text), "word_hashes": hash_words(keys, alias.text)}
        alias_id = self.add(Alias, entity_id=entity.id, text=alias.text, kind=alias.kind, origin=alias.origin, **hashes)
        self._directory.enter(entity, alias_id, alias)
        return alias_id

    async def _load(self, ids: Sequence[UUID], drafts: Iterable[list[Spelling]]) -> None:
        """What is read is also locked, as its last mention may be in another space, and be deleted meanwhile."""
        tx, wanted = self.tx, set(ids)
        stated = [alias for aliases in drafts for alias in aliases if alias.origin is not AliasOrigin.DERIVED]
        if hashes := [hash_alias(tx.caller.keys, alias.text) for alias in stated]:
            same = Alias.text_hash == any_(literal(hashes, ARRAY(LargeBinary)))
            wanted.update(await tx.scalars(select(Alias.entity_id).where(Alias.space_id == self._space.id, same)))
        entities = select(Entity.id, Entity.kind).where(among(Entity.id, wanted), Entity.space_id == self._space.id)
        for entity_id, kind in await tx.execute(
            entities.order_by(Entity.id).with_for_update(read=True, key_share=True)
        ):
            self.known[entity_id] = Known(entity_id, EntityKind(kind))
        if not self.known.keys() >= set(ids):
            raise not_found("entity in this scope")
        aliases = select(Alias).where(among(Alias.entity_id, self.entity_ids)).order_by(Alias.id)
        for row in await tx.scalars(aliases.with_for_update(read=True, key_share=True)):
            self._directory.enter(self.known[row.entity_id], row.id, Spelling.of(row))


def _vagueness(aliases: Sequence[Spelling]) -> tuple[bool, bool]:
    return not any(alias.identifies for alias in aliases), all(alias.kind is not AliasKind.NAME for alias in aliases)
