"""graphql-core's executor, with a short cut for fields that only read an attribute.

Most of an answer is such fields, and the general path spends longer preparing to resolve one than resolving it.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from graphql import ExecutionResult, Executor, GraphQLObjectType, get_nullable_type, is_leaf_type, is_non_null_type

from app.api.schema import schema
from app.core.fairness.pacing import paced

_LONG_LIST_ITEMS = 100


def _plain_fields(kind: GraphQLObjectType) -> dict[str, tuple[str, Any]]:
    plain = {}
    for name, field in kind.fields.items():
        definition, inner = field.extensions.get("strawberry-definition"), get_nullable_type(field.type)
        # A nullable object must catch its children's errors, which is the general path's work.
        is_simple = is_leaf_type(inner) or (is_non_null_type(field.type) and isinstance(inner, GraphQLObjectType))
        if definition and definition.is_basic_field and is_simple:
            plain[name] = (definition.python_name, inner)
    return plain


_PLAIN = {kind: _plain_fields(kind) for kind in schema.type_map.values() if isinstance(kind, GraphQLObjectType)}


class FastExecutor(Executor[Any]):
    characters = 0
    """Of the answer's keys and values. A long alias or value can be repeated for nothing until it is written out."""
    most_characters = 0
    """Past this the answer will be refused, and values are no longer measured, which is slow for JSON."""

    def length_with(self, result: ExecutionResult) -> int:
        """Each error repeats the aliases above it."""
        parts = (part for error in result.errors or () for part in (error.message, *(error.path or ())))
        return self.characters + sum(len(str(part)) for part in parts)

    def execute_field(
        self, parent_type: GraphQLObjectType, source: Any, field_details_list: Any, path: Any, position_context: Any
    ) -> Any:
        self.characters += len(path.key)
        plain = _PLAIN[parent_type].get(field_details_list[0].node.name.value)
        if plain is None or (value := getattr(source, plain[0])) is None:
            return super().execute_field(parent_type, source, field_details_list, path, position_context)
        if isinstance(kind := plain[1], GraphQLObjectType):
            return self.collect_and_execute_subfields(kind, field_details_list, path, value, position_context)
        return self.complete_leaf_value(kind, value)

    def complete_leaf_value(self, return_type: Any, result: Any) -> Any:  # type: ignore[override]
        value = return_type.coerce_output_value(result)
        if self.characters <= self.most_characters:
            self.characters += len(str(value))
        return value

    def complete_list_value(self, return_type: Any, details: Any, info: Any, path: Any, result: Any, *more: Any) -> Any:
        item_type = get_nullable_type(return_type.of_type)
        if item_type in _PLAIN and (project := self._projection(item_type, details)):
            return [project(item) for item in result]
        items = paced(result) if len(result) > _LONG_LIST_ITEMS else result
        return super().complete_list_value(return_type, details, info, path, items, *more)

    def _projection(self, kind: Any, details: Any) -> Callable[[Any], Any] | None:
        """A function from a value to its part of the answer, if all that is selected of it is plain."""
        if kind not in _PLAIN:
            return partial(self.complete_leaf_value, kind)
        parts = []
        for key, inner in self.collect_subfields(kind, details).grouped_field_set.items():
            plain = _PLAIN[kind].get(inner[0].node.name.value)
            if not (plain and (project := self._projection(plain[1], inner))):
                return None
            parts.append((key, plain[0], project))
        keys_length = sum(len(key) for key, _, _ in parts)

        def project_all(item: Any) -> dict[str, Any]:
            self.characters += keys_length
            return {
                key: None if (value := getattr(item, name)) is None else project(value) for key, name, project in parts
            }

        return project_all
