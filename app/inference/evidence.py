"""Reading OpenRouter's list of zero-data-retention endpoints. Whatever is unclear counts as unverified."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from app.core.models import now

STALE_AFTER = timedelta(hours=6)
# Chores run every ten minutes, so this refreshes about hourly.
REFRESH_AFTER = timedelta(minutes=55)


class Endpoint(NamedTuple):
    tag: str
    """The routing slug: `provider`, which matches all of that provider's variants, or `provider/variant`."""
    provider_name: str
    retains: bool


@dataclass(frozen=True, slots=True)
class Verified:
    """Where one model's calls may go."""

    only: list[str]
    ignore: list[str]
    provider_names: frozenset[str]
    """Case-folded. A reply names its provider this way, never by tag."""


@dataclass(frozen=True, slots=True)
class Evidence:
    source: str
    observed_at: datetime
    endpoints: Mapping[str, Sequence[Sequence[Any]]]

    @property
    def stale(self) -> bool:
        return now() - self.observed_at > STALE_AFTER

    @property
    def due(self) -> bool:
        return now() - self.observed_at > REFRESH_AFTER

    def verify(self, model: str) -> Verified | None:
        listed = [Endpoint(*stored) for stored in self.endpoints.get(model, ())]
        retaining = {endpoint.tag for endpoint in listed if endpoint.retains}
        tainted = retaining | {_provider_of(tag) for tag in retaining}
        safe = {endpoint.tag: endpoint.provider_name for endpoint in listed if endpoint.tag not in tainted}
        if not safe:
            return None
        # Ignoring a bare tag would shut out its verified variants too.
        ignore = retaining - {_provider_of(tag) for tag in safe}
        return Verified(list(safe), sorted(ignore), frozenset(name.casefold() for name in safe.values()))


def source_of(openrouter_url: str) -> str:
    return f"{openrouter_url}/endpoints/zdr"


def parse_endpoints(rows: Sequence[object]) -> dict[str, list[Endpoint]]:
    by_model = defaultdict(list)
    for row in rows:
        match row:
            case {"model_id": str(model), "tag": str(tag), **rest} if tag:
                retains = rest.get("safety_retention") is not False
                by_model[model].append(Endpoint(tag, str(rest.get("provider_name", tag)), retains))
    return by_model


def _provider_of(tag: str) -> str:
    return tag.partition("/")[0]
