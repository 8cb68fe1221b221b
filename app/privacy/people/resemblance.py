"""Whether one identifier is plainly made from another. What is cannot have been chosen to hit somebody else."""

import string
from collections.abc import Iterable

from app.core.text.matching import Identifier, IdentifierKind
from app.core.text.words import is_unspaced, words

MIN_LOGIN_LETTERS = 6
"""A shorter initial and surname is too often a word, as `S. Tone` is."""


def spells_the_name(alias: Identifier, typed: Iterable[Identifier]) -> bool:
    """`Varrow, Pell`, `pvarrow7` and `pv@example.com` all spell `Pell Varrow`, and that spells `pell.varrow@…`."""
    return any(_is_made_from(alias, each) or _handle(each) in _logins(alias) for each in typed)


def is_part_of(alias: Identifier, names: Iterable[Identifier]) -> bool:
    """Whether it is only a first name or a surname. Where each character is a word, that is either end of a name."""
    part = words(alias.forms[0])
    for whole in (words(name.forms[0]) for name in names):
        is_an_end = part in (whole[: len(part)], whole[-len(part) :])
        if len(part) < len(whole) and (is_an_end if is_unspaced(part[0]) else len(part) == 1 and part[0] in whole):
            return True
    return False


def _is_made_from(alias: Identifier, name: Identifier) -> bool:
    if not (ends := _ends(name)):
        return False
    first, last = ends
    if alias.kind is IdentifierKind.ADDRESS:  # which its domain keeps from being a word
        return _handle(alias) in {*_logins(name), first, last, first[0] + last, first + last[0], first[0] + last[0]}
    has_each_word = set(words(name.forms[0])) <= set(words(alias.forms[0]))
    return alias.kind is IdentifierKind.NAME and (has_each_word or _handle(alias) in _logins(name))


def _ends(name: Identifier) -> tuple[str, str] | None:
    parts = words(name.forms[0])
    return (parts[0], parts[-1]) if name.kind is IdentifierKind.NAME and len(parts) > 1 else None


def _logins(name: Identifier) -> set[str | None]:
    if not (ends := _ends(name)):
        return set()
    first, last = ends
    return {each for each in (first + last, last + first, first[0] + last) if len(each) >= MIN_LOGIN_LETTERS}


def _handle(identifier: Identifier) -> str | None:
    """The letters of a login, or of an address up to its `@`. Not of `P. Varrow`, who may be Paula."""
    if identifier.kind is not IdentifierKind.ADDRESS and any(map(str.isspace, identifier.typed)):
        return None
    local_part = identifier.forms[0].partition("@")[0].partition("+")[0]
    return "".join(words(local_part)).strip(string.digits)
