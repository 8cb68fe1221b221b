"""The part of a preview that says who was found, under which names, and what the officer can change about that."""

from typing import Annotated, Self
from uuid import UUID

import strawberry

from app.core.graphql import about, described, publish_enum
from app.core.text.matching import IdentifierKind
from app.knowledge.graph.models import Entity
from app.privacy.people.identifiers import EXPLANATIONS, Choices, IdentifierReason, Listed
from app.privacy.people.profiles import IdentifierOrigin
from app.privacy.preview.survey import EntityMatch, Found
from app.privacy.preview.warnings import ErasureWarningKind
from app.tenancy.models import Member

MOST_SOURCES = 100

publish_enum(
    IdentifierKind,
    "How an identifier is matched.",
    NAME="As a run of whole words.",
    ADDRESS="As a whole email address.",
    PHONE="By its digits, however they are grouped.",
)
publish_enum(
    IdentifierOrigin,
    "Where an identifier came from.",
    TYPED="The officer typed it.",
    ACCOUNT="It is a member's name or email.",
    GIVEN="It was written to an entity through the API.",
    LEARNED="A model read it in what someone said.",
    DERIVED="It is part of another alias: a first name, or an address up to its `@`.",
)
publish_enum(
    IdentifierReason, "Why an identifier is used or left out.", **{each.name: why for each, why in EXPLANATIONS.items()}
)
publish_enum(
    EntityMatch,
    "How an entity or a member came to be found.",
    EXACT="It goes by a typed identifier, so its other names are the subject's.",
    PARTIAL="One of its names only contains an identifier, or is one of the subject's aliases.",
    DISPUTED="It is shared and known by another name, and one end user alone says that it is the subject.",
)
publish_enum(
    ErasureWarningKind,
    "What a warning is about.",
    DOMINANT_IDENTIFIER="One identifier accounts for most of the total.",
    SINGLE_WORD="An identifier of one word is used.",
    IDENTIFIER_LEFT_OUT="An alias that reaches records is not used.",
    TOO_MANY_ALIASES="There are more aliases than one preview searches for.",
    SEVERAL_PEOPLE="The entities may not all be the same person.",
    ENTITY_LEFT_OUT="An entity or a member matches, and is not taken for the subject.",
    MEMBER="The subject is a member.",
)


@strawberry.input(description="What to tick and untick, after looking at an earlier preview of the same subject.")
class ErasureChoicesInput:
    include: list[str] | None = described("Identifiers that were left out, and are to be used.", default=None)
    exclude: list[str] | None = described("Identifiers, typed or learned, that are not to be used.", default=None)
    include_ids: list[strawberry.ID] | None = described(
        "Entities and members that are the subject, though they do not match exactly.", default=None
    )
    exclude_ids: list[strawberry.ID] | None = described(
        "Entities and members that are someone else, as when one name is two people.", default=None
    )


ChoicesArgument = Annotated[ErasureChoicesInput | None, about("What to use or leave out, against the defaults.")]


def parse_choices(given: ErasureChoicesInput | None) -> Choices:
    given = given or ErasureChoicesInput()
    ticked, unticked = (set(map(_parse_id, ids or ())) for ids in (given.include_ids, given.exclude_ids))
    return Choices(given.include or (), given.exclude or (), ticked, unticked)


def _parse_id(given: str) -> UUID:
    return (Member if given.startswith(Member.__store__.prefix) else Entity).parse_id(given)


@strawberry.type(description="One identifier, typed or learned, and what it accounts for.")
class IdentifierReach:
    identifier: str = described("As it was typed or stored.")
    kind: IdentifierKind = described("How it was read.")
    count: int = described("Records that it reaches alone.")
    count_is_exact: bool = described("False when it is left out and so common that counting stopped at `count`.")
    used: bool = described("Whether the erasure would use it.")
    reason: IdentifierReason = described("Why it is or is not used.")
    explanation: str = described("The reason, as a sentence.")
    origins: list[IdentifierOrigin] = described("Where it came from.")
    entity_ids: list[strawberry.ID] = described(f"The first {MOST_SOURCES} of the `entities` that have it.")
    taught_by: int = described("How many end users and members it was learned from.")

    @classmethod
    def of(cls, line: Listed) -> Self:
        entity_ids = dict.fromkeys(strawberry.ID(profile.public_id) for profile, _ in line.sources)
        return cls(
            identifier=line.identifier.typed,
            kind=line.identifier.kind,
            count=line.count,
            count_is_exact=line.count_is_exact,
            used=line.is_used,
            reason=line.reason,
            explanation=EXPLANATIONS[line.reason],
            origins=line.origins,
            entity_ids=list(entity_ids)[:MOST_SOURCES],
            taught_by=len(line.teacher_ids),
        )


@strawberry.type(description="An entity, or a member's account, that the search found.")
class ErasureEntity:
    entity_id: strawberry.ID = described("The entity's id, or the member's.")
    name: str = described("Its shown name.")
    kind: str = described("`MEMBER`, or the entity's kind.")
    aliases: list[str] = described("All of its names, addresses and numbers.")
    end_user_ref: str | None = described("The end user or member whose it is. Null in a shared space.")
    match: EntityMatch = described("How it was found.")
    used: bool = described("Whether it would go with its facts; for a member, whether their personal data would.")

    @classmethod
    def of(cls, found: Found, owner_ref: str | None) -> Self:
        profile = found.profile
        return cls(
            entity_id=strawberry.ID(profile.public_id),
            name=profile.shown_name,
            kind="MEMBER" if profile.is_member else profile.kind,
            aliases=list(dict.fromkeys(name.identifier.typed for name in profile.names)),
            end_user_ref=profile.public_id if profile.is_member else owner_ref,
            match=found.match,
            used=found.is_used,
        )


@strawberry.type(description="Something to look at before erasing.")
class ErasureWarning:
    kind: ErasureWarningKind = described("What it is about.")
    message: str = described("In plain words, with what to do.")
