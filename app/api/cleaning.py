"""Reading and writing JSON, without the two things that text cannot hold: NUL, and half of a surrogate pair."""

import json
import re
from typing import Any

from app.core.errors import invalid

# JSON and GraphQL spell these escapes alike. Whole pairs and escaped backslashes match first, so that they are kept.
_ESCAPES = r"\\(?:\\|ud[89ab]\w\w\\ud[c-f]\w\w|(?P<nul>u0000|u\{0+\})|(?P<half>ud[89a-f][0-9a-f]{2}))"
_IN_JSON = re.compile(_ESCAPES, re.IGNORECASE)
_IN_GRAPHQL = re.compile(rf'"""(?:[^"\\]++|\\"""|\\|"(?!""))*+(?:""")?|{_ESCAPES}', re.IGNORECASE)


def _mend(escape: re.Match[str]) -> str:
    return {"nul": "", "half": "\ufffd", None: escape[0]}[escape.lastgroup]


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")


def read_json(text: str, what: str) -> Any:
    try:
        return json.loads(_IN_JSON.sub(_mend, text), parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        raise invalid(f"{what} is not valid JSON: {error}.") from None


def write_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def clean_document(source: str) -> str:
    return _IN_GRAPHQL.sub(_mend, source) if "\\u" in source else source
