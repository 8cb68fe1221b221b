"""Queries that read an organization whole. They are stored with their answers, so a later schema is asked the same."""

from graphql import get_named_type, is_abstract_type, is_leaf_type, is_required_argument

from app.api.schema import schema
from app.core.registry import STORES

IDS_AT_ONCE = 40
VARIES = "(varies)"
_SIGNED_AFRESH = {"downloadUrl", "document", "cursor", "pageInfo", "edges"}
_DEPTH = 3


async def list_questions(server, org):
    """Each row that has a public id, with all its fields, and each root field that needs no argument."""
    questions = [f"{{ {field} }}" for field in _fields(schema.query_type, _DEPTH)]
    for store in filter(lambda each: each.prefix, STORES.values()):
        rows = await server.sql(f"SELECT id FROM {store.name} WHERE org_id = $1 ORDER BY id", org.id)
        ids = [store.format_id(row["id"]) for row in rows]
        for start in range(0, len(ids), IDS_AT_ONCE):
            nodes = " ".join(f'{each}: node(id: "{each}") {{ ...Whole }}' for each in ids[start : start + IDS_AT_ONCE])
            found = await ask(org.admin, f"{{ {nodes} }} fragment Whole on Node {{ __typename }}")
            for name in sorted({node["__typename"] for node in found["data"].values() if node}):
                selection = " ".join(_fields(schema.type_map[name], _DEPTH))
                questions.append(f"{{ {nodes} }} fragment Whole on {name} {{ {selection} }}")
    return questions


async def ask(client, question):
    """An error's message may be reworded, so only its code is kept."""
    answer = (await client.post(question)).json()
    codes = sorted(error["extensions"]["code"] for error in answer.get("errors", ()))
    return {"data": answer.get("data"), "errors": codes}


def steady(kept, asked_again):
    """`kept`, with `VARIES` where the two differ: the audit log grows by being read, and some fields tell the time."""
    if isinstance(kept, dict) and isinstance(asked_again, dict) and kept.keys() == asked_again.keys():
        return {name: steady(value, asked_again[name]) for name, value in kept.items()}
    if isinstance(kept, list) and isinstance(asked_again, list) and len(kept) == len(asked_again):
        return list(map(steady, kept, asked_again))
    return kept if kept == asked_again else VARIES


def differences(kept, found, path=""):
    if isinstance(kept, list) and isinstance(found, list) and len(kept) == len(found):
        kept, found = dict(enumerate(kept)), dict(enumerate(found))
    if isinstance(kept, dict) and isinstance(found, dict) and kept.keys() == found.keys():
        return [each for name in kept for each in differences(kept[name], found[name], f"{path}/{name}")]
    return [] if kept in (found, VARIES) else [f"{path}: {kept!r} became {found!r}"]


def _fields(kind, depth):
    for name, field in kind.fields.items():
        inner = get_named_type(field.type)
        if name in _SIGNED_AFRESH or any(map(is_required_argument, field.args.values())):
            continue
        if is_leaf_type(inner):
            yield name
        elif is_abstract_type(inner):
            yield f"{name} {{ __typename }}"
        elif "id" in inner.fields:  # it is read on its own
            yield f"{name} {{ id }}"
        elif depth and (selection := " ".join(_fields(inner, depth - 1))):
            yield f"{name} {{ {selection} }}"
