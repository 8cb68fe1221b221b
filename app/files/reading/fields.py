"""The values in JSON or XML, side by side, since a first and a last name are often two fields.

Patterns, unlike a parser, also read JSON Lines, fragments and broken files. Erasure undoes the escapes as it searches.
"""

import re

_JSON_STRING = re.compile(r'"((?:[^"\\]|\\.)*+)"?(\s*+:)?')
_XML_MARKUP = re.compile(r"<!\[CDATA\[|\]\]>|<[^<>]*+>")
_XML_ATTRIBUTE = re.compile(r"""=\s*+(?:"([^"<]*+)"|'([^'<]*+)')""")


def join_values(source: str) -> list[str]:
    """Nothing for other text."""
    match source.lstrip()[:1]:
        case "{" | "[":
            return [" ".join(string for string, is_key in _JSON_STRING.findall(source) if not is_key)]
        case "<":
            return [_XML_MARKUP.sub(" ", source), " ".join(map("".join, _XML_ATTRIBUTE.findall(source)))]
    return []
