from functools import partial
from typing import Annotated, Any, TypeVar

import strawberry

from app.core.graphql import After, Before, Connection, First, Info, Last, about, described, paginate
from app.knowledge.graph import models
from app.knowledge.graph.graphql.types import (
    Attribute,
    Commitment,
    Entity,
    IsOpen,
    IsOverdue,
    Predicate,
    RecordedValue,
    Relationship,
    Statement,
)
from app.knowledge.graph.listings import Statements, select_entities
from app.knowledge.graph.models import EntityKind
from app.knowledge.graph.neighbourhood import find_neighbourhood
from app.knowledge.graph.search import search_entities
from app.memory.graphql.queries import AsOf, IncludeHistory, KnownAt
from app.memory.history import Moment
from app.memory.spaces import list_space_ids
from app.tenancy.graphql.types import ScopeInput

S = TypeVar("S", bound=Statement)

GraphScope = Annotated[ScopeInput, about("Whose graph. An unknown ref's is empty.")]
Kind = Annotated[EntityKind | None, about("Only entities of this kind.")]


@strawberry.type(description="An entity that a search found.")
class EntityHit:
    entity: Entity = described("The entity.")
    score: float = described("Higher is better. It is 3 or more when the query is exactly one of its aliases.")


@strawberry.type(description="An entity of a neighbourhood.")
class Neighbour:
    entity: Entity = described("The entity.")
    hops: int = described("How many relationships away from the centre it is.")


@strawberry.type(description="The nodes and edges around an entity. Both ends of every edge are among the nodes.")
class Neighbourhood:
    neighbours: list[Neighbour] = described("The centre, and then the rest, nearest first.")
    relationships: list[Relationship] = described("Nearest first, and within one hop newest first.")
    truncated: bool = described("Whether `limit` left some relationships out.")


async def _list(
    info: Info, scope: ScopeInput, node: type[S], listing: Statements, paging: tuple[Any, Any, Any, Any]
) -> Connection[S]:
    async with info.context.read() as tx:
        query = listing.in_spaces(tx, await list_space_ids(tx, scope.parse()))
    return await paginate(info.context, node, query, paging, build=partial(node.of, moment=listing.moment))


@strawberry.type
class GraphQueries:
    @strawberry.field(description="One entity, or `NOT_FOUND`. The time applies to everything read through it.")
    async def entity(
        self,
        info: Info,
        id: strawberry.ID,
        as_of: AsOf = None,
        known_at: KnownAt = None,
        include_history: IncludeHistory = False,
    ) -> Entity | None:
        row = await info.context.get(models.Entity, models.Entity.parse_id(id))
        return Entity.of(row, Moment(as_of, known_at, include_history))

    @strawberry.field(description="The entities that a scope's facts are about, or that were created, oldest first.")
    async def entities(
        self,
        info: Info,
        scope: GraphScope,
        kind: Kind = None,
        name: Annotated[str | None, about("Only those with this alias, whatever its case or accents.")] = None,
        as_of: AsOf = None,
        known_at: KnownAt = None,
        include_history: IncludeHistory = False,
        first: First = None,
        after: After = None,
        last: Last = None,
        before: Before = None,
    ) -> Connection[Entity] | None:
        ctx, moment = info.context, Moment(as_of, known_at, include_history)
        async with ctx.read() as tx:
            query = select_entities(tx, await list_space_ids(tx, scope.parse()), moment, kind, name)
        return await paginate(ctx, Entity, query, (first, after, last, before), build=partial(Entity.of, moment=moment))

    @strawberry.field(description="The entities whose aliases best match a query, by words and by meaning.")
    async def entity_search(
        self,
        info: Info,
        scope: GraphScope,
        query: Annotated[str, about("A name, part of one, an address, or a few words that describe it.")],
        kind: Kind = None,
        limit: Annotated[int, about("The most hits to return.")] = 10,
        as_of: AsOf = None,
        known_at: KnownAt = None,
        include_history: IncludeHistory = False,
    ) -> list[EntityHit] | None:
        moment = Moment(as_of, known_at, include_history)
        found = await search_entities(info.context, scope.parse(), query, moment, kind=kind, limit=limit)
        return [EntityHit(entity=Entity.of(row, moment), score=score) for row, score in found]

    @strawberry.field(description="The graph around an entity, as flat lists for drawing.")
    async def neighbourhood(
        self,
        info: Info,
        entity_id: Annotated[strawberry.ID, about("The centre.")],
        hops: Annotated[int, about("How far to follow relationships, in both directions.")] = 2,
        limit: Annotated[int, about("The most relationships to return.")] = 100,
        as_of: AsOf = None,
        known_at: KnownAt = None,
        include_history: IncludeHistory = False,
    ) -> Neighbourhood | None:
        moment = Moment(as_of, known_at, include_history)
        async with info.context.read() as tx:
            found = await find_neighbourhood(tx, models.Entity.parse_id(entity_id), moment, hops=hops, limit=limit)
        return Neighbourhood(
            neighbours=[Neighbour(entity=Entity.of(row, moment), hops=distance) for row, distance in found.entities],
            relationships=[Relationship.of(row, moment) for row in found.relationships],
            truncated=found.is_truncated,
        )

    @strawberry.field(description="A scope's relationships, oldest first.")
    async def relationships(
        self,
        info: Info,
        scope: GraphScope,
        predicate: Predicate = None,
        as_of: AsOf = None,
        known_at: KnownAt = None,
        include_history: IncludeHistory = False,
        first: First = None,
        after: After = None,
        last: Last = None,
        before: Before = None,
    ) -> Connection[Relationship] | None:
        listing = Statements(models.Relationship, Moment(as_of, known_at, include_history), predicate)
        return await _list(info, scope, Relationship, listing, (first, after, last, before))

    @strawberry.field(description="A scope's amounts, counts and dates, oldest first.")
    async def recorded_values(
        self,
        info: Info,
        scope: GraphScope,
        attribute: Attribute = None,
        as_of: AsOf = None,
        known_at: KnownAt = None,
        include_history: IncludeHistory = False,
        first: First = None,
        after: After = None,
        last: Last = None,
        before: Before = None,
    ) -> Connection[RecordedValue] | None:
        listing = Statements(models.RecordedValue, Moment(as_of, known_at, include_history), attribute)
        return await _list(info, scope, RecordedValue, listing, (first, after, last, before))

    @strawberry.field(description="A scope's commitments, oldest first.")
    async def commitments(
        self,
        info: Info,
        scope: GraphScope,
        open: IsOpen = None,
        overdue: IsOverdue = None,
        as_of: AsOf = None,
        known_at: KnownAt = None,
        include_history: IncludeHistory = False,
        first: First = None,
        after: After = None,
        last: Last = None,
        before: Before = None,
    ) -> Connection[Commitment] | None:
        listing = Statements(
            models.Commitment, Moment(as_of, known_at, include_history), is_open=open, is_overdue=overdue
        )
        return await _list(info, scope, Commitment, listing, (first, after, last, before))
