"""Resolving "yesterday" and the like against the day that it was said, whatever the model made of it. English only."""

import re
from datetime import date

from app.core.text.words import words
from app.memory.ranking.dates import Period, periods

_COUNT = r"(?:\d{1,3}|a|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve)"
_UNIT = r"(?:day|week|month|year)s?"
_RELATIVE = re.compile(
    rf"""\b(?P<preposition>(?:since|until|till|by|from|before|after|for|of|on|in|due)\s+)?(?P<phrase>
        (?:the\s+)?day\s+(?P<further>before\s+yesterday|after\s+tomorrow)
        | yesterday|today|tonight|tomorrow
        | {_COUNT}\s+{_UNIT}\s+ago
        | (?<!the\s)(?<!their\s)(?<!her\s)(?<!his\s)(?<!my\s)(?:
            last\s+night | this\s+(?:morning|afternoon|evening)
            | (?:last|this|next)\s+(?:weekend|week|month|year|(?:mon|tues|wednes|thurs|fri|satur|sun)day)
        )(?!\s+of\b)
    )\b(?!['’]s)""",
    re.VERBOSE | re.IGNORECASE,
)
# "In two weeks" may also be how long something took, so it dates a fact only when the fact looks ahead.
_AHEAD = re.compile(
    rf"(?:\b(?:will|going|due|plans?)|['’]ll)\b[^.]{{0,80}}?\b(?P<phrase>in\s+{_COUNT}\s+{_UNIT})\b", re.I
)
_ISO = re.compile(r"(?P<year>(?:19|20)\d\d)(?:-(?P<month>\d\d)(?:-(?P<day>\d\d))?)?(?!\d)")


def find_periods(text: str, today: date) -> list[Period]:
    """Those that the text names in relative words."""
    return [period for _, _, period in _find(text, today)]


def resolve_dates(text: str, today: date) -> str:
    """The text with each relative expression written as a date, so that it stays true."""
    for start, stop, period in reversed(_find(text, today)):
        has_preposition = (found := _RELATIVE.match(text, start)) and found["preposition"]
        preposition, name = _written(period)
        written = f"{has_preposition}{name}" if has_preposition else f"{preposition} {name}"
        text = (
            text[:start]
            + (written[0].upper() + written[1:] if text[start].isupper() or start == 0 else written)
            + text[stop:]
        )
    return text


def parse_date(written: str) -> date | None:
    """A model's `2021-03-09`, `2021-03` or `2021`."""
    found = _ISO.match(written)
    try:
        return date(int(found["year"]), int(found["month"] or 1), int(found["day"] or 1)) if found else None
    except ValueError:
        return None


def _find(text: str, today: date) -> list[tuple[int, int, Period]]:
    found = []
    for match in _RELATIVE.finditer(text):
        if match["phrase"][0].isupper() and _follows_a_word(text, match.start("phrase")):
            continue  # a name, as in "USA Today"
        phrase = words(match["phrase"])
        if match["further"]:
            phrase = words("2 days ago" if "before" in phrase else "in 2 days")
        elif phrase == ["last", "night"]:
            phrase = ["yesterday"]
        found += [(*match.span(), period) for period in periods(phrase, today)]
    for match in _AHEAD.finditer(text):
        found += [(*match.span("phrase"), period) for period in periods(words(match["phrase"]), today)]
    return sorted(found)


def _follows_a_word(text: str, at: int) -> bool:
    return text[max(at - 3, 0) : at].rstrip(" \"'“‘")[-1:].isalnum()


def _written(period: Period) -> tuple[str, str]:
    first = period.first.isoformat()
    match period.days:
        case 1:
            return "on", first
        case 2:
            return "on", f"the weekend of {first}"
        case 7:
            return "in", f"the week of {first}"
        case days:
            return "in", first[:4] if days > 31 else first[:7]
