"""Every place where the API takes an id, read from the schema, and a request that is valid but for that id."""

import re
from dataclasses import dataclass
from functools import cache, cached_property
from uuid import uuid4

from graphql import (
    GraphQLField,
    get_named_type,
    get_nullable_type,
    is_abstract_type,
    is_enum_type,
    is_input_object_type,
    is_leaf_type,
    is_list_type,
    is_object_type,
)

from app.api.schema import schema
from tests.support.awkward import as_variables, is_required

ROOTS = {schema.query_type: "query", schema.mutation_type: "mutation", schema.subscription_type: "subscription"}
PAGE = 20
"""The length of a nested list."""
ANY = "node"
"""The kind of a slot that takes any node's id."""

KINDS = {
    # An input's name without its `Id` or `Ids`. One that is not here is a kind itself.
    "fact": "memory",
    "supersedes": "memory",
    "contradicts": "memory",
    "keep": "memory",
    "sourceMessage": "message",
    "into": "otherEntity",
    "include": "entity",
    "exclude": "entity",
    "removeAlias": "alias",
    "leaveOut": "conversation",
    "release": "conversation",
    "team": "memberTeam",
    "addMember": "member",
    "removeMember": "member",
    "receipt": "erasureReceipt",
    "request": "privacyRequest",
    "export": "dataExport",
    "endpoint": "webhookEndpoint",
    # A bare `id` is of the kind that its input object's or its field's name starts with, unless that is here.
    "webhookSecretRotate.id": "webhookEndpoint",
    "webhookRedeliver.id": "webhookDelivery",
    "rawItem.conversationId": "importedConversation",
    "runs.conversationId": "runConversation",
    "handoverPutBack.receiptId": "handover",
    # These are no `ID` in the schema, and name someone's things all the same.
    "endUserRef": "endUserRef",
    **{f"{name}.endUserRef": "erasedRef" for name in ("jws", "document", "suppressions", "erasureReceipts")},
    "endUsers.ref": "endUserRef",
    "previewToken": "previewToken",
    "erasureProgress.key": "progressKey",
    "erasureProgressUpdates.key": "progressKey",
}
NOT_OUR_IDS = {"clientId", "sourceUserId"}
"""These are given by an OAuth server, and by an imported file."""
NOT_TRIED = {"signIn": "It takes a password in place of a key, so there is no stranger to send it."}
ALWAYS_REFUSED = {
    *(
        f"{name}.input.scope.teamId"
        for name in ("observe", "fileUpload", "runCreate", "teamRunCreate", "scheduledJobCreate")
    ),
    "connectionSyncSet.input.scope.endUserRef",
}
"""Parts of a scope that a field has no use for. Strangers try them too, but no owner's answer can differ."""
NOT_HELD = "none_" + "0" * 32
"""Fills in for someone who holds no id of a kind, and so may not use the field."""

VALUES = {
    "String": "Some words",
    "Int": 1,
    "Boolean": False,
    "Upload": None,
    "cron": "@yearly",
    "confirm": "ERASE",
    "ValueInput": {"count": 2},
    "ConnectionToolInput": {"name": "look"},
}
"""For a required input that is not being tried, by its name or its type."""

EXAMPLES = {
    # What else a field needs in order to succeed, given its sender's ids. A longer path wins.
    "organizationDelete": lambda ids: {"confirm": "DELETE"},
    "memberRemove": lambda ids: {"personalMemory": "HAND_TO_TEAM", "teamId": ids("memberTeam")},
    "memberRemovalPreview": lambda ids: {"personalMemory": "HAND_TO_TEAM", "teamId": ids("memberTeam")},
    "privacyRequestClose.id": lambda ids: {"withdrawn": True},
    "learningQueue": lambda ids: {"backlog": "KEPT"},
    "jws.memberId": lambda ids: {"parent": ids("membersReceipt")},
    "document.memberId": lambda ids: {"parent": ids("membersReceipt")},
    "entitySplit.id": lambda ids: {"factIds": [ids("memory")]},
    "webhookEndpointCreate": lambda ids: {"url": ids("webhookUrl")},
}


@dataclass(frozen=True)
class Field:
    parent: object
    name: str

    @property
    def definition(self) -> GraphQLField:
        return self.parent.fields[self.name]

    @property
    def is_mutation(self):
        return self.parent is schema.mutation_type

    @cached_property
    def slots(self):
        return [] if self.name in NOT_TRIED else list(self._slots(self.definition.args, self.name, ()))

    def _slots(self, inputs, noun, path):
        for name, given in inputs.items():
            named = get_named_type(given.type)
            if is_input_object_type(named):
                yield from self._slots(named.fields, self.name if name == "input" else named.name, (*path, name))
            elif self._takes_id(name, named):
                yield Slot(self, (*path, name), noun)

    def _takes_id(self, name, named):
        """Its name counts too, since an id that is declared as a `String` opens as much."""
        is_named_so = re.search(r"(^id|Id|Ref)s?$", name) and name not in NOT_OUR_IDS
        return named.name == "ID" or is_named_so or name == "previewToken" or f"{self.name}.{name}" in KINDS

    @cache  # noqa: B019
    def document(self, depth):
        """Selects all fields, down to `depth` nodes within nodes. Of the last it takes only the scalars."""
        declared, passed = as_variables(self.definition.args)
        body = f"{self.name}{passed} {selection(self.definition.type, depth)}"
        if self.parent in ROOTS:
            return f"{ROOTS[self.parent]}{declared} {{ {body} }}"
        return f"query({declared[1:-1]}, $parent: ID!) {{ node(id: $parent) {{ ... on {self.parent} {{ {body} }} }} }}"

    def variables(self, person, path=(), value=None):
        """Has `value` at `path`, and the person's own ids wherever else one is needed."""

        def ids(kind):
            return person.ids.get(kind, NOT_HELD)

        def fill(inputs, noun, here, base):
            filled = dict(base)
            for name, given in inputs.items():
                there = (*here, name)
                if there == path[: len(there)] or (is_required(given) and name not in filled):
                    one = item(get_named_type(given.type), noun, there)
                    filled[name] = [one] if is_list_type(get_nullable_type(given.type)) else one
            return filled

        def item(named, noun, here):
            name, tried = here[-1], path[-1] if here == path[:-1] else None
            if here == path:
                return value
            if name != "endUserRef" and self._takes_id(name, named):
                return ids(Slot(self, here, noun).kind(person.ids))
            if name in VALUES or named.name in VALUES:
                return VALUES.get(name, VALUES.get(named.name))
            if is_enum_type(named):
                return next(iter(named.values))
            assert is_input_object_type(named), f"Add a `{named}` to VALUES, for `{self.name}`."
            if name == "input":
                return fill(named.fields, self.name, here, example)
            return fill(named.fields, named.name, here, self._base(named.name, tried, person, ids))

        example = EXAMPLES.get(f"{self.name}.{path[-1] if path else ''}", EXAMPLES.get(self.name, lambda _: {}))(ids)
        arguments = self.definition.args
        variables = fill(arguments, self.name, (), {} if "input" in arguments else example)
        if self.parent not in ROOTS:
            variables.setdefault("parent", ids(_lower(self.parent.name)))
        return variables

    def _base(self, type_name, tried, person, ids):
        """For the inputs whose fields are all optional, though they need one."""
        if type_name == "ScopeInput" and tried in ("endUserRef", "apiClientId"):
            client = {"apiClientId": person.ids["apiClient"]} if "apiClient" in person.ids else {}
            return {"endUserRef": ids("endUserRef"), **client}
        if type_name == "ScopeInput":
            return {} if tried == "teamId" else person.scope
        if type_name == "SubjectInput" and tried != "memberId":
            return {
                "endUserRef": ids(Slot(self, ("endUserRef",), type_name).kind(())),
                "apiClientIds": [ids("apiClient")],
            }
        if type_name == "EntityRefInput" and tried is None:
            return {"name": "Pell Varrow", "kind": "PERSON"}
        return {}


@dataclass(frozen=True)
class Slot:
    field: object
    path: tuple
    noun: str
    """The name of the field or the input object that holds it."""

    def __str__(self):
        return ".".join((self.field.name, *self.path))

    def kind(self, kinds):
        name = self.path[-1]
        if listed := KINDS.get(f"{self.field.name}.{name}"):
            return listed
        if name in ("id", "ids"):
            return max((each for each in (*kinds, ANY) if _lower(self.noun).startswith(each)), key=len, default=None)
        stem = re.sub(r"(Id|_id)s?$", "", name)
        return KINDS.get(stem, stem)


def unheard_of(like):
    """An id, ref or key of the same form that never existed."""
    fresh, count = re.subn(r"[0-9a-f]{32}", lambda _: uuid4().hex, like)
    return fresh if count else "nobody"


FIELDS = [
    Field(parent, name)
    for parent in schema.type_map.values()
    if is_object_type(parent) and not parent.name.startswith("__")
    for name in parent.fields
]
QUERIES = [field for field in FIELDS if field.parent is schema.query_type]
NODE = schema.type_map["Node"]


def selection(kind, depth):
    named = get_named_type(kind)
    if is_leaf_type(named):
        return ""
    if named is NODE:
        return "{ id }"
    if is_abstract_type(named):
        cases = (f"... on {each} {selection(each, depth)}" for each in schema.get_possible_types(named))
        return f"{{ {' '.join(cases)} }}"
    depth -= NODE in named.interfaces
    parts = ["whole: __typename"] if depth and NODE in named.interfaces else []
    for name, each in named.fields.items():
        assert not any(map(is_required, each.args.values())), f"Teach `selection` the arguments of {named}.{name}."
        if name not in ("edges", "pageInfo") and (depth or is_leaf_type(get_named_type(each.type))):
            parts.append(f"{name}{f'(first: {PAGE})' if 'first' in each.args else ''} {selection(each.type, depth)}")
    return f"{{ {' '.join(parts)} }}"


def _lower(name):
    return name[0].lower() + name[1:]
