"""Pricing an operation before it runs. Fragments count each time that they are spread."""

from collections.abc import Mapping
from typing import Any

from graphql import (
    FieldNode,
    FragmentDefinitionNode,
    FragmentSpreadNode,
    GraphQLList,
    InlineFragmentNode,
    OperationDefinitionNode,
    SelectionSetNode,
    get_named_type,
    get_nullable_type,
    is_composite_type,
    is_introspection_type,
    type_from_ast,
    value_from_ast_untyped,
)

from app.api.schema import schema
from app.core.limits import Limits
from app.core.paging import DEFAULT_PAGE_ITEMS

_SIZE_ARGUMENTS = ("first", "last", "limit")
_USUAL_LIST_ITEMS, _USUAL_SCHEMA_ITEMS = 10, 3
_REVIEWED_IDS = ("leaveOutIds", "releaseIds")
"""The lists that write nothing, and have a higher limit of their own."""


class Cost:
    """Stops at the first limit that it passes, so a hostile document is cheap to refuse. It need not be valid."""

    def __init__(
        self, limits: Limits, fragments: Mapping[str, FragmentDefinitionNode], variables: Mapping[str, Any]
    ) -> None:
        self._limits = limits
        self._fragments = fragments
        self._variables = dict(variables)
        self._fields = self._aliases = self._nodes = self._written = 0
        self._spreading: set[str] = set()

    def check(self, operation: OperationDefinitionNode) -> None:
        defaults = {
            definition.variable.name.value: value_from_ast_untyped(definition.default_value)
            for definition in operation.variable_definitions or ()
            if definition.default_value
        }
        self._variables = {**defaults, **self._variables}
        for definition in operation.variable_definitions or ():
            name = definition.variable.name.value
            self._check_lists(f"${name}", self._variables.get(name), type_from_ast(schema, definition.type))
        self._walk(operation.selection_set, schema.get_root_type(operation.operation), depth=1, copies=1, size=None)
        self._limits.check("The query's number of aliases", self._aliases, "max_query_aliases")
        self._limits.check("The estimated number of objects in the answer", self._nodes, "max_query_nodes")

    def _check_lists(self, name: str, value: Any, kind: Any) -> None:
        """Coercing a variable is slow, so an overlong list is refused before that starts."""
        if isinstance(value, list | dict) and kind:
            fields = getattr(get_named_type(kind), "fields", {})
            if isinstance(value, dict):
                for key in value.keys() & fields.keys():
                    self._check_lists(key, value[key], fields[key].type)
            elif isinstance(get_nullable_type(kind), GraphQLList):
                setting = "max_reviewed_records" if name in _REVIEWED_IDS else "max_write_items"
                self._limits.check(f"The number of `{name}`", len(value), setting)
                for item in value if fields else ():
                    self._check_lists(name, item, get_named_type(kind))

    def _walk(self, selections: SelectionSetNode, parent: Any, *, depth: int, copies: int, size: int | None) -> None:
        """`copies` is how many times the parent appears in the answer, and `size` the length asked of its lists."""
        self._fields += len(selections.selections)
        self._limits.check("The query's number of fields", self._fields, "max_query_fields")
        for selection in selections.selections:
            if isinstance(selection, FieldNode):
                self._field(selection, parent, depth=depth, copies=copies, size=size)
            elif isinstance(selection, InlineFragmentNode):
                inner = schema.get_type(selection.type_condition.name.value) if selection.type_condition else parent
                self._walk(selection.selection_set, inner, depth=depth, copies=copies, size=size)
            elif isinstance(selection, FragmentSpreadNode):
                name = selection.name.value
                if name not in self._spreading and (fragment := self._fragments.get(name)):
                    self._spreading.add(name)
                    inner = schema.get_type(fragment.type_condition.name.value)
                    self._walk(fragment.selection_set, inner, depth=depth, copies=copies, size=size)
                    self._spreading.remove(name)

    def _field(self, node: FieldNode, parent: Any, *, depth: int, copies: int, size: int | None) -> None:
        self._aliases += node.alias is not None
        definition = (
            schema.get_field(parent, node.name.value)
            if hasattr(parent, "fields") and is_composite_type(parent)
            else None
        )
        if definition is None:
            return  # validation will refuse it
        kind = get_named_type(definition.type)
        if not is_introspection_type(parent):  # the usual query nests deeply, and graphql-core bounds how
            self._limits.check("The query's depth", depth, "max_query_depth")
        if not node.selection_set:
            return
        if is_introspection_type(parent):
            size = len(schema.type_map) if node.name.value == "types" else _USUAL_SCHEMA_ITEMS
        if isinstance(get_nullable_type(definition.type), GraphQLList):
            copies *= _USUAL_LIST_ITEMS if size is None else size
        if not _only_wraps(node):
            self._nodes += copies
        self._walk(node.selection_set, kind, depth=depth + 1, copies=copies, size=self._size(node, definition.args))

    def _size(self, node: FieldNode, accepted: Mapping[str, Any]) -> int | None:
        for argument in node.arguments or ():
            if (name := argument.name.value) in (*_SIZE_ARGUMENTS, "input"):
                value = value_from_ast_untyped(argument.value, self._variables)
                if isinstance(value, int | float) and 0 <= value < 2**31:
                    return int(value)
                if name == "input" and isinstance(value, dict):  # a payload has one item for each that was sent
                    given = (items for key, items in value.items() if key not in _REVIEWED_IDS)
                    size = max((len(items) for items in given if isinstance(items, list)), default=None)
                    self._written += size or 0
                    self._limits.check("The number of items that the request writes", self._written, "max_write_items")
                    return size
        return DEFAULT_PAGE_ITEMS if "first" in accepted else None


def _only_wraps(node: FieldNode) -> bool:
    """An edge is counted as its node, and a chain of `ofType` as its end: tools ask for nine, and most are null."""
    if node.name.value == "ofType" and node.selection_set:
        return any(
            isinstance(child, FieldNode) and child.name.value == "ofType" for child in node.selection_set.selections
        )
    return node.name.value == "edges"
