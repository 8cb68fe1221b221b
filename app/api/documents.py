"""Parsing, pricing and validating a GraphQL document."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from cachetools import LRUCache
from graphql import (
    DocumentNode,
    FieldNode,
    FragmentDefinitionNode,
    FragmentSpreadNode,
    GraphQLError,
    GraphQLInputObjectType,
    OperationDefinitionNode,
    TypeInfo,
    TypeInfoVisitor,
    Visitor,
    get_named_type,
    get_operation_ast,
    parse,
    validate,
    visit,
)

from app.api.cost import Cost
from app.api.schema import schema
from app.core.errors import AppError, ErrorCode, invalid
from app.core.limits import Limits
from app.tenancy.graphql.signin import KEYLESS_FIELDS

MAX_TOKENS = 100_000
_SMALL_CHARACTERS = 5_000


class InvalidDocument(Exception):
    def __init__(self, errors: list[GraphQLError]) -> None:
        self.errors = errors


@dataclass
class Document:
    ast: DocumentNode

    @cached_property
    def fragments(self) -> dict[str, FragmentDefinitionNode]:
        return {node.name.value: node for node in self.ast.definitions if isinstance(node, FragmentDefinitionNode)}

    @cached_property
    def errors(self) -> list[GraphQLError]:
        return validate(schema, self.ast, max_errors=10)

    def root_fields(self, operation: OperationDefinitionNode) -> set[str]:
        """The schema's names for them, through any fragments. The document must be valid."""
        fields, waiting, unread = set(), list[Any](operation.selection_set.selections), dict(self.fragments)
        while waiting:
            node = waiting.pop()
            if isinstance(node, FieldNode):
                fields.add(node.name.value)
            elif fragment := unread.pop(node.name.value, None) if isinstance(node, FragmentSpreadNode) else node:
                waiting += fragment.selection_set.selections
        return fields

    def takes_text(self) -> bool:
        """Whether any argument could hold personal data. Ids, numbers and cursors cannot."""
        types, found = TypeInfo(schema), []

        class Arguments(Visitor):
            def enter_argument(self, node: Any, *_: Any) -> None:
                kind, field = get_named_type(types.get_input_type()), types.get_field_def()
                is_text = isinstance(kind, GraphQLInputObjectType) or str(kind) in ("String", "JSON")
                is_schema = field is not None and str(get_named_type(field.type)).startswith("__")
                found.append(is_text and not is_schema and node.name.value not in ("after", "before"))

        visit(self.ast, TypeInfoVisitor(types, Arguments()))
        return any(found)


def is_introspection(operation: OperationDefinitionNode) -> bool:
    """The schema is public, so tools may read it without a key."""
    names = set(_root_fields(operation))
    return names <= {"__schema", "__type", "__typename"} and names != {"__typename"}


def is_keyless(operation: OperationDefinitionNode) -> bool:
    """One step of signing in, alone, so that aliases cannot make one request many guesses."""
    first, *others = _root_fields(operation)
    return first in KEYLESS_FIELDS and not others


def _root_fields(operation: OperationDefinitionNode) -> list[str]:
    return [node.name.value if isinstance(node, FieldNode) else "" for node in operation.selection_set.selections]


_cache: LRUCache[str, Document] = LRUCache(256)


async def prepare(
    limits: Limits, source: str, operation_name: str | None, variables: Mapping[str, Any]
) -> tuple[Document, OperationDefinitionNode]:
    limits.check("The query's length (long text belongs in variables)", len(source), "max_document_characters")
    if len(source) > _SMALL_CHARACTERS:
        return await asyncio.to_thread(_prepare, limits, source, None, operation_name, variables)
    document, operation = _prepare(limits, source, _cache.get(source), operation_name, variables)
    if '"' not in source and "#" not in source:  # a string or a comment could hold something that must be erased
        _cache[source] = document
    return document, operation


def _prepare(
    limits: Limits, source: str, document: Document | None, operation_name: str | None, variables: Mapping[str, Any]
) -> tuple[Document, OperationDefinitionNode]:
    try:
        document = document or Document(_parse(limits, source))
        operation = get_operation_ast(document.ast, operation_name)
        if operation:
            Cost(limits, document.fragments, variables).check(operation)
        if document.errors:
            raise InvalidDocument(document.errors)
    except RecursionError:
        raise AppError(ErrorCode.LIMIT_EXCEEDED, "The query nests far too deeply. Flatten it.") from None
    if operation is None:
        raise invalid("`operationName` must name one of the document's operations.")
    return document, operation


def _parse(limits: Limits, source: str) -> DocumentNode:
    try:
        ast = parse(source, max_tokens=MAX_TOKENS)
    except GraphQLError as error:
        if error.message.endswith("Parsing aborted."):  # too many tokens, or too deep
            message = f"{error.message} Flatten the query, and send large input in variables."
            raise AppError(ErrorCode.LIMIT_EXCEEDED, message) from None
        raise InvalidDocument([error]) from None
    # Validation reads every definition, used or not, and is quadratic in the fields.
    limits.check("The query's number of fields", sum(map(_count_fields, ast.definitions)), "max_query_fields")
    return ast


def _count_fields(node: Any) -> int:
    selections = getattr(node, "selection_set", None)
    return sum(1 + _count_fields(child) for child in selections.selections) if selections else 0
