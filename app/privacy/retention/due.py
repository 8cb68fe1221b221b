"""Which rows a period has run out for, and what goes with them. The preview and the sweep both ask here."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta

from app.core.context import Context
from app.core.database import Tx
from app.core.models import first_id_at, now
from app.core.registry import Erasure, Store, sources_first
from app.core.retention import RetentionType
from app.privacy.retention.rules import check_days


def stores_of(kind: RetentionType) -> list[Store]:
    return [store for store in sources_first() if store.expiry and store.expiry.type is kind]


def due_condition(store: Store, days: int) -> str:
    """An id starts with the time that it was made, so the primary key finds the old rows without reading the rest."""
    assert store.expiry
    cutoff = now() - timedelta(days=days)
    first_young_id = first_id_at(cutoff)
    return f"id < '{first_young_id}' AND {store.expiry.since} < '{cutoff.isoformat()}' AND ({store.expiry.only})"


@dataclass(frozen=True)
class Removal:
    conditions: Mapping[Store, list[str]]
    """A row goes if it meets any of its store's. They may name the `gone_` table of a source."""

    @classmethod
    def of(cls, direct: Mapping[Store, str]) -> "Removal":
        """Those rows, and all that their deletion cascades to."""
        removal = cls(defaultdict(list, {store: [condition] for store, condition in direct.items()}))
        for store in sources_first():
            for column, source in store.sources:
                if source in removal.conditions and column.name not in store.origins:
                    removal.conditions[store].append(f"{column.name} IN (TABLE gone_{source.name})")
        return removal

    def select_ids(self, store: Store) -> str:
        return f"{self._with_gone()} TABLE gone_{store.name}"

    def _with_gone(self) -> str:
        """Each store is named once. Spelled out inside all that derive from it, it would be planned as many times."""

        def going(store: Store) -> str:
            return " UNION ".join(f"SELECT id FROM {store.name} WHERE {each}" for each in self.conditions[store])

        stores = (store for store in sources_first() if store in self.conditions)
        return "WITH " + ", ".join(f"gone_{store.name} AS MATERIALIZED ({going(store)})" for store in stores)

    async def count(self, tx: Tx) -> dict[str, int]:
        """By store, of the rows that a person would call records."""
        stores = [store for store in self.conditions if store.expiry or store.erasure is Erasure.DELETE]
        counts = ", ".join(f"(SELECT count(*) FROM gone_{store.name})" for store in stores)
        found = await tx.driver.fetchrow(f"{self._with_gone()} SELECT {counts}") or ()
        return {store.name: count for store, count in zip(stores, found, strict=True) if count}


async def preview_expiry(ctx: Context, kind: RetentionType, days: int) -> dict[str, int]:
    """Counts only, so it may include members' personal data, as the sweep will."""
    ctx.caller.require_admin()
    check_days(kind, days)
    async with ctx.over_organization().read() as tx:
        return await Removal.of({store: due_condition(store, days) for store in stores_of(kind)}).count(tx)
