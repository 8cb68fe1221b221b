"""A record often holds a person's name in two fields, or surname first, and a record often reaches us as text."""

import re
from collections.abc import Iterator

_BETWEEN_VALUES = re.compile(r'"\s*+,\s*+\\*+"[^"\n]{1,80}+"\s*+:\s*+\\*+"')
_LABELLED = re.compile(
    r'[{}]|(?:(?P<given>first|given|fore)|last|family|sur)[ _-]?name[\\" ]{0,9}+[:=][\\"\t ]{0,9}+'
    r'(?P<part>[^"\\\n,;{}]{0,80})',
    re.IGNORECASE,
)
_LABEL_END = re.compile(r'(?:ame|AME)[\\" ]{0,9}+[:=]')
"""Far quicker to rule out than `_LABELLED`."""
_FIELD_EDGE = r'\r\n\t":;=|·<>()\[\]'
_NAMES = rf"[^,{_FIELD_EDGE}]{{1,80}}+"
_SURNAME_FIRST = re.compile(rf"[{_FIELD_EDGE}]({_NAMES}),({_NAMES})(?=[{_FIELD_EDGE}]|\Z)")
_SINGLY_QUOTED = re.compile(r"(?<!\w)'([^'\n]{1,161}+)'")
"""As in SQL, YAML or Python. Any other apostrophe may be part of a name."""


def without_keys(text: str) -> str:
    """JSON with its neighbouring strings run together. It need not be whole, or be all of the text."""
    return _BETWEEN_VALUES.sub(" ", text) if '":' in text else text


def turned_names(text: str) -> list[str]:
    """`Pell Varrow` for each `Varrow, Pell` that fills a line, cell or value. Within a sentence it may be a list."""
    if "," not in text:
        return []
    fields = "\n".join(["", text, *(_SINGLY_QUOTED.findall(text) if "'" in text else ())])
    return [f"{given.strip()} {family.strip()}" for family, given in _SURNAME_FIRST.findall(fields)]


def full_names(text: str) -> Iterator[str]:
    """Each first name with the last name of the same record, both ways round, whatever stands between them."""
    records: list[dict[bool, str]] = [{}]
    for found in _LABELLED.finditer(text) if _LABEL_END.search(text) else ():
        if found[0] == "{":
            records.append({})
        elif found[0] == "}":
            records[-1:] = [] if len(records) > 1 else [{}]
        else:
            parts = records[-1]
            parts[bool(found["given"])] = found["part"]
            if len(parts) == 2:
                given, family = parts.pop(True), parts.pop(False)
                yield f"{given} {family}; {family} {given}"
