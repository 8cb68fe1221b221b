"""graphql-core's executor, with a short cut for fields that only read an attribute.

Most of an answer is such fields, and the general path spends longer preparing to resolve one than resolving it.
"""

from typing import Any

from graphql import Executor, GraphQLObjectType, get_nullable_type, is_leaf_type, is_non_null_type

from app.api.schema import schema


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
    def execute_field(
        self, parent_type: GraphQLObjectType, source: Any, field_details_list: Any, path: Any, position_context: Any
    ) -> Any:
        plain = _PLAIN[parent_type].get(field_details_list[0].node.name.value)
        if plain is None or (value := getattr(source, plain[0])) is None:
            return super().execute_field(parent_type, source, field_details_list, path, position_context)
        if isinstance(kind := plain[1], GraphQLObjectType):
            return self.collect_and_execute_subfields(kind, field_details_list, path, value, position_context)
        return kind.coerce_output_value(value)
