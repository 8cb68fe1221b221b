"""A question, reduced to the terms that memories carry."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

from app.core.words import words
from app.memory.ranking.terms import STOP_WORDS, TermHash, stems


@dataclass(frozen=True, slots=True)
class Question:
    embedding_text: str
    terms: list[int]
    speakers: list[int]

    @classmethod
    def parse(cls, text: str, *, now: datetime, hash: TermHash) -> Self:
        found = list(dict.fromkeys(words(text)))
        found = [word for word in found if word not in STOP_WORDS] or found
        return cls(text, [hash(stem) for stem in stems(found)], [hash(f"speaker:{word}") for word in found])
