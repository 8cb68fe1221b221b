"""What an officer should look at before erasing, in plain words."""

from collections.abc import Iterator
from enum import StrEnum
from itertools import combinations

from app.core.text.matching import IdentifierKind
from app.privacy.people.identifiers import EXPLANATIONS, Listed, Reason
from app.privacy.people.profiles import Profile
from app.privacy.preview.survey import EntityMatch, Found, Survey

MOST_COMPARED = 200
"""Profiles are compared in pairs."""


class ErasureWarningKind(StrEnum):
    DOMINANT_IDENTIFIER = "DOMINANT_IDENTIFIER"
    SINGLE_WORD = "SINGLE_WORD"
    IDENTIFIER_LEFT_OUT = "IDENTIFIER_LEFT_OUT"
    TOO_MANY_ALIASES = "TOO_MANY_ALIASES"
    SEVERAL_PEOPLE = "SEVERAL_PEOPLE"
    ENTITY_LEFT_OUT = "ENTITY_LEFT_OUT"
    MEMBER = "MEMBER"


Kind = ErasureWarningKind
Warnings = Iterator[tuple[Kind, str]]


def list_warnings(survey: Survey) -> Warnings:
    for line in survey.identifiers:
        yield from _about_identifier(line, survey)
    if survey.unlisted:
        yield (
            Kind.TOO_MANY_ALIASES,
            f"{survey.unlisted:,} more aliases were not searched for. Look for them under `entities`, and include any "
            "that matter.",
        )
    theirs = [each.profile for each in survey.profiles if each.is_used and each.match is EntityMatch.EXACT]
    if pair := next((pair for pair in combinations(theirs[:MOST_COMPARED], 2) if _seem_to_differ(*pair)), None):
        yield (
            Kind.SEVERAL_PEOPLE,
            f"{' and '.join(map(_named, pair))} may be different people. Untick any entity that is not the subject.",
        )
    for found in survey.profiles:
        yield from _about_profile(found)


def _about_identifier(line: Listed, survey: Survey) -> Warnings:
    quoted, own, total = f"“{line.identifier.typed}”", survey.only_through.get(line.form, 0), survey.reach.total
    has_company = len(survey.subject.identifiers) > 1 or survey.subject.ref is not None
    if has_company and 2 * own > total:
        yield (
            Kind.DOMINANT_IDENTIFIER,
            f"{quoted} accounts for most of this erasure: {own:,} of {total:,} records would go only because of it. "
            "Check that they are about this person.",
        )
    if line.reason in (Reason.TYPED, Reason.INCLUDED) and line.identifier.is_single_word and own:
        yield Kind.SINGLE_WORD, f"{quoted} is a single word, and takes every record that uses it, in any sense."
    if not line.is_used and line.reason is not Reason.EXCLUDED and line.count:
        count = f"{'' if line.count_is_exact else 'at least '}{line.count:,}"
        yield (
            Kind.IDENTIFIER_LEFT_OUT,
            f"{quoted} is left out, and reaches {count} records. {EXPLANATIONS[line.reason]} Include it if they are "
            "about this person.",
        )


def _about_profile(found: Found) -> Warnings:
    named = _named(found.profile)
    if found.match is EntityMatch.DISPUTED:
        yield Kind.ENTITY_LEFT_OUT, f"{named} stays: only one end user says that it is this person. Tick it if it is."
    elif found.profile.is_member and found.is_used:
        yield (
            Kind.MEMBER,
            f"{named} is a member. Their personal memory, conversations, files and request logs would go. Their "
            "account and keys would stay.",
        )
    elif found.profile.is_member and found.match is EntityMatch.PARTIAL:
        yield Kind.ENTITY_LEFT_OUT, f"The member {named} matches only in part. Tick them if they are this person."


def _named(profile: Profile) -> str:
    return f"“{profile.shown_name}” ({profile.public_id})"


def _seem_to_differ(one: Profile, other: Profile) -> bool:
    """They were kept apart within one space, are of different kinds, or have addresses and share none."""
    ours, theirs = (
        {name.form for name in each.names if name.identifier.kind is IdentifierKind.ADDRESS} for each in (one, other)
    )
    return one.space_id == other.space_id or one.kind != other.kind or bool(ours and theirs and not ours & theirs)
