"""Awkward values for every argument that the schema has, found by walking its types."""

from functools import reduce

from graphql import Undefined, get_nullable_type, is_enum_type, is_input_object_type, is_list_type, is_non_null_type

from app.core.paging import encode_cursor

HUGE = "x" * 300_000
"""Longer than any text may be."""

_TEXTS = {
    "huge": HUGE,
    "empty": "",
    "NUL and half a pair": "a\0b\ud83e",
    "no word": " \u200b\u0301.\n",
    "markup": "'\"\\%s{0}$1 [(*\r\n<b>é",
    "expanding": "\ufdfa" * 400,  # each folds to 18 characters
    "other digits": "²٣",
    "many digits": "&#" + "9" * 5_000,
}
_CURSORS = {"negative": encode_cursor(-1), "past 32 bits": encode_cursor(2**40), "past 64 bits": encode_cursor(2**70)}
VALUES = {
    "String": _TEXTS,
    "ID": {"huge": HUGE, "empty": "", "other digits": "mem_" + "٣" * 32},
    "Int": {"most": 2**31 - 1, "least": -(2**31), "zero": 0},
    "Float": {"most": 1.7e308, "tiny": 5e-324, "negative": -1, "past a float": 10**400},
    "Decimal": {"most": "1e999999999", "tiny": "1e-999999999", "NaN": "sNaN", "infinite": "-Infinity", "list": [1]},
    "Date": {"last": "9999-12-31", "first": "0001-01-01", "number": 1},
    "DateTime": {
        "last": "9998-12-31T23:59:59.999999-23:59",
        "first": "0002-01-01T00:00+23:59",
        "past the last": "9999-12-31T23:59-23:59",
        "before the first": "0001-01-01T00:00+23:59",
    },
    "JSON": {
        "huge": {"a": HUGE},
        "deep": reduce(lambda inner, _: {"a": inner}, range(500), 1),
        "wide": dict.fromkeys(map(str, range(5_000)), 1),
        "NUL and half a pair": {"\0": "\ud83e", "": None},
        "past a float": {"a": 10**400},
        "no object": [False],
    },
    "Upload": {"text": "a file"},
}
_USUAL = {"String": "Ada", "Int": 1, "Float": 1, "Decimal": "1", "Boolean": False, "Date": "2024-02-03", "JSON": {}}


def usual(kind, name, known):
    """A plain value. `known` has the values that a type alone cannot suggest, by field or type."""
    kind = get_nullable_type(kind)
    if found := known.get(name) or known.get(str(kind)):
        return found
    if is_list_type(kind):
        return [usual(kind.of_type, name.removesuffix("s"), known)]
    if is_input_object_type(kind):
        return required(kind.fields, known)
    return next(iter(kind.values)) if is_enum_type(kind) else _USUAL.get(kind.name, "2024-02-03")


def required(fields, known):
    return {name: usual(field.type, name, known) for name, field in fields.items() if is_required(field)}


def is_required(field):
    return is_non_null_type(field.type) and field.default is None and field.default_value is Undefined


def as_variables(arguments):
    """Their declarations, and their use. Any that is optional may be left out, so one document serves every call."""
    kinds = {name: each.type if is_required(each) else get_nullable_type(each.type) for name, each in arguments.items()}
    declared = ", ".join(f"${name}: {kind}" for name, kind in kinds.items())
    passed = ", ".join(f"{name}: ${name}" for name in kinds)
    return (f"({declared})", f"({passed})") if arguments else ("", "")


def awkward(fields, given, known):
    """Each (path, label, arguments) that differs from the sound arguments `given` in one place."""
    for name, field in fields.items():
        if not is_non_null_type(field.type):
            yield (name,), "null", given | {name: None}
        sound = given[name] if given.get(name) is not None else usual(field.type, name, known)
        for path, label, value in _awkward_value(get_nullable_type(field.type), name, sound, known):
            yield (name, *path), label, given | {name: value}


def _awkward_value(kind, name, sound, known):
    if is_input_object_type(kind):
        yield from awkward(kind.fields, sound, known)
    elif is_list_type(kind):
        yield from (((), label, sound[:1] * n) for label, n in {"none": 0, "twice": 2, "too many": 1_001}.items())
        item = sound[0] if sound else usual(kind.of_type, name, known)
        for path, label, value in _awkward_value(get_nullable_type(kind.of_type), name, item, known):
            yield path, label, [value]
    else:
        values = VALUES["ID"] | _CURSORS if name in ("after", "before") else VALUES.get(kind.name, {})
        yield from (((), label, value) for label, value in values.items())
