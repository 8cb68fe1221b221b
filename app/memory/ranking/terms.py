"""What ranking keeps of a text: hashes of its words, and of markers that describe it."""

import threading
from collections.abc import Callable
from datetime import datetime

import Stemmer

from app.core.words import words

TermHash = Callable[[str], int]

STOP_WORDS = frozenset(
    words(
        """a about after again all also am an and any are as at be because been before being both but by can could d
        did do does doing don for from had has have having he her here hers him his how i if in into is it its just ll
        m me more most my no nor not of on once only or other our out over re s she should so some such t than that the
        their them then there these they this those to too up us ve very was we were what when where which while who
        whom why will with would you your"""
    )
)

_local = threading.local()


def stems(found: list[str]) -> list[str]:
    if not hasattr(_local, "stemmer"):
        _local.stemmer = Stemmer.Stemmer("english")
    return list(_local.stemmer.stemWords(found))


def terms_of(text: str, *, speaker: str | None, occurred_at: datetime, hash: TermHash) -> list[int]:
    """The terms to store with a memory."""
    return [hash(term) for term in (*stems(words(text)), *(f"speaker:{word}" for word in words(speaker or "")))]


def embedding_text(text: str, speaker: str | None) -> str:
    """What is embedded for a memory."""
    return f"{speaker}: {text}" if speaker else text
