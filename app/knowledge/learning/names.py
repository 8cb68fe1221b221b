"""Finding who a text may name, with no model, so that an erasure does not depend on what a model noticed."""

import regex

from app.core.text.words import fold
from app.memory.ranking.stems import STOP_WORDS

_NAME = r"\p{Lu}[\p{L}\p{M}]*+(?:[-'’]\p{L}{2,}+)*+(?:(?<=\b\p{Lu})\.)?"
_PARTICLE = r"(?:(?:van|von|der|den|de|del|la|le|da|di|du|dos|bin|ibn|al)[ -]){0,2}"
_IDENTIFIER = regex.compile(
    rf"""(?<![\w.%+'-])[\w.%+'-]++@[\w-]++(?:\.[\w-]++)++
    | (?<!\w)@\w{{3,}}+
    | \+?\(?[0-9](?:[ ()./-]{{0,2}}[0-9]){{6,16}}
    | (?<!\p{{L}}){_NAME}(?:[ ]{_PARTICLE}{_NAME})*+""",
    regex.VERBOSE,
)
_OPENERS = (STOP_WORDS - {"will"}) | frozenset(
    """yes no ok okay hi hello hey thanks thank please sure well also but so if then there here these those not just
    now today yesterday tomorrow tonight last next after before let some all any i'm i've i'll i'd""".split()  # noqa: SIM905
)


def find_names(text: str) -> list[str]:
    """Capitalised words, addresses, handles and phone numbers. It errs towards too many."""
    found = (match[0] for match in _IDENTIFIER.finditer(text))
    return list(dict.fromkeys(name for name in found if fold(name).replace("’", "'") not in _OPENERS))
