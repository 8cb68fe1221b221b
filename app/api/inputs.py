"""Building input objects from coerced values.

Strawberry inspects each field's type anew for every object, which is most of the time that a large batch spends before
its resolver runs. Here that is done once for each type.
"""

from collections.abc import Callable
from dataclasses import MISSING
from typing import Any

from graphql import GraphQLInputObjectType, GraphQLSchema, get_named_type

Build = Callable[[Any], Any]


def build_inputs_directly(schema: GraphQLSchema) -> None:
    for kind in schema.type_map.values():
        if isinstance(kind, GraphQLInputObjectType):
            kind.extensions["strawberry-definition"].from_input = _hook(_builder(kind))


def _hook(build: Build) -> Callable[..., Any]:
    return lambda _kind, value, _context: build(value)


def _builder(kind: Any) -> Build:
    """Scalars and enums are in their Python form already."""
    if not isinstance(kind, GraphQLInputObjectType):
        return lambda value: value
    definition = kind.extensions["strawberry-definition"]
    blank = {field.python_name: None for field in definition.fields if field.default_value is MISSING}
    fields = {
        name: (field.extensions["strawberry-definition"].python_name, _builder(get_named_type(field.type)))
        for name, field in kind.fields.items()
    }

    def build(value: Any) -> Any:
        if not isinstance(value, dict):
            return None if value is None else [build(item) for item in value]
        return definition.origin(**blank | {fields[name][0]: fields[name][1](given) for name, given in value.items()})

    return build
