"""Going through each word of an import, for ranking's terms and for erased people's names.

That is most of an import's work, so a large import has it done in a worker process.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from app.core.fairness.pacing import share_interpreter
from app.core.keys.ciphers import OrgKeys
from app.core.text.matching import HashedMatcher
from app.core.text.words import count_words
from app.memory.ranking import terms_of, word_hashes

_SHORT_CHARACTERS = 200
_BETWEEN_TEXTS = "  ;\n"
"""No name or number runs on across this."""


class ItemTexts(NamedTuple):
    said: list[tuple[str, datetime]]
    searched: set[str]
    """All of the item that would be stored, or nothing when no name is suppressed."""


class Texts(NamedTuple):
    items: list[ItemTexts]
    hashed_forms: Sequence[bytes]
    """Of the suppressed names."""


class Analysis(NamedTuple):
    """Of one item."""

    terms: list[list[int]]
    words: list[int]
    names_someone: bool


class Analyst:
    """For one import, whose words it remembers."""

    def __init__(self, keys: OrgKeys) -> None:
        self._keys = keys
        self._known = word_hashes(keys.hash_term)
        self._matcher = HashedMatcher(keys, ())

    def analyze(self, texts: Texts) -> list[Analysis]:
        if set(texts.hashed_forms) != set(self._matcher.identifiers):
            self._matcher = HashedMatcher(self._keys, texts.hashed_forms)
        return [
            Analysis(
                [self._terms(*each) for each in said], [count_words(text) for text, _ in said], self._finds(searched)
            )
            for said, searched in texts.items
        ]

    def _terms(self, text: str, said_at: datetime) -> list[int]:
        share_interpreter()
        return terms_of(text, speaker=None, occurred_at=said_at, hash=self._keys.hash_term, known=self._known)

    def _finds(self, texts: set[str]) -> bool:
        share_interpreter()
        short = {text for text in texts if len(text) < _SHORT_CHARACTERS}  # keys and ids, mostly
        return any(map(self._matcher.find, (_BETWEEN_TEXTS.join(short), *texts - short)))
