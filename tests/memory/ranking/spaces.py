"""Builds small indexes from text, and asks them questions."""

import zlib
from collections.abc import Sequence
from datetime import UTC, datetime
from uuid import UUID

import numpy as np

from app.memory.ranking import Entry, Question, Ranked, SpaceIndex, rank, terms_of

NOW = datetime(2024, 3, 13, 12, tzinfo=UTC)  # a Wednesday
CHAT = UUID(int=1)


def hash_term(term: str) -> int:
    return zlib.crc32(term.encode()) - 2**31


def entry(
    position: int,
    text: str,
    *,
    speaker: str | None = None,
    conversation: UUID | None = None,
    at: datetime = NOW,
    vectors: np.ndarray | None = None,
) -> Entry:
    terms = terms_of(text, speaker=speaker, occurred_at=at, hash=hash_term)
    return Entry(position, conversation, at.timestamp(), terms, vectors)


def index_of(*entries: Entry) -> SpaceIndex:
    index = SpaceIndex()
    index.put(entries)
    return index


def facts(*texts: str) -> SpaceIndex:
    return index_of(*(entry(position, text) for position, text in enumerate(texts)))


def ask(
    index: SpaceIndex,
    text: str,
    vector: np.ndarray | None = None,
    *,
    limit: int = 10,
    among: Sequence[int] | None = None,
) -> list[Ranked]:
    question = Question.parse(text, now=NOW, hash=hash_term)
    return rank(index, question, vector, limit=limit, among=None if among is None else np.array(among, np.int64))


def positions(hits: list[Ranked]) -> list[int]:
    return [hit.position for hit in hits]


def random_vectors(seed: int, chunks: int = 1, dims: int = 32) -> np.ndarray:
    vectors = np.random.default_rng(seed).standard_normal((chunks, dims))
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float16)
