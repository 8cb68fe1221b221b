"""Fits the recall ranking's weights on LoCoMo, and shows how far they can be trusted.

Usage: python -m benchmarks.fit_ranking LOCOMO_JSON

The weights are those of a softmax over each question's memories, with a ridge penalty. Every cross-validated figure
comes from weights that never saw the conversation they are scored on. Copy new weights into
`app/memory/ranking/features.py`.
"""

import argparse
import asyncio
import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple
from uuid import UUID

import numpy as np

from app.inference.local import DEFAULT_MODEL, LocalEmbedder
from app.memory.ranking import Entry, Question, SpaceIndex, embedding_text, rank, terms_of
from app.memory.ranking.features import FEATURES, features
from app.memory.ranking.matches import Matches
from app.memory.ranking.priors import Priors
from app.settings import Settings
from benchmarks import locomo
from benchmarks.locomo import Dialogue, Turn

TOP = 10
RIDGE = 1.0
FITTED = [name for name in FEATURES if name != "exact"]
# Long after the dialogues, so that no question is helped by the date it is asked on.
NOW = datetime(2030, 1, 1, tzinfo=UTC)


class Memory(NamedTuple):
    turn: Turn
    text: str
    speaker: str | None
    conversation: int | None


Storage = Callable[[Turn, int], list[Memory]]
"""How a turn of the session with this number is stored."""


def as_message(turn: Turn, session: int) -> list[Memory]:
    return [Memory(turn, turn.text, turn.speaker, session)]


def as_fact(turn: Turn, session: int) -> list[Memory]:
    return [Memory(turn, f"{turn.speaker}: {turn.text}", None, None)]


def as_either(turn: Turn, session: int) -> list[Memory]:
    return (as_fact if session % 2 else as_message)(turn, session)


def as_burst(turn: Turn, session: int) -> list[Memory]:
    return [Memory(turn, sentence, turn.speaker, session) for sentence in re.split(r"(?<=[.!?])\s+", turn.text)]


STORAGES: dict[str, Storage] = {
    "messages": as_message,
    "one conversation, sittings told by time": lambda turn, _: as_message(turn, 0),
    "a message for each sentence (any one finds its turn)": as_burst,
    "no speakers": lambda turn, session: [Memory(turn, turn.text, None, session)],
    "every other session as facts": as_either,
    'facts, "Speaker: text"': as_fact,
    "facts, bare": lambda turn, _: [Memory(turn, turn.text, None, None)],
}


class Sample(NamedTuple):
    """One dialogue's questions, ready to be scored by any weights."""

    features: np.ndarray  # questions × memories × fitted features
    evidence: np.ndarray  # questions × memories, each question's adding up to 1

    def only(self, names: Sequence[str]) -> "Sample":
        return Sample(self.features[..., [FITTED.index(name) for name in names]], self.evidence)

    def recalls(self, weights: np.ndarray) -> np.ndarray:
        top = np.argsort(-self.features @ weights, axis=1)[:, :TOP]
        return np.take_along_axis(self.evidence, top, axis=1).sum(axis=1)


class Space:
    """A dialogue, stored one way and indexed as the server would."""

    def __init__(self, dialogue: Dialogue, storage: Storage, vectors: dict[str, np.ndarray]) -> None:
        self._dialogue, self._vectors = dialogue, vectors
        self._memories = list(memories_of(dialogue, storage))
        self._index = SpaceIndex()
        self._index.put(map(self._entry, range(len(self._memories))))

    def rankings(self, *, by_meaning: bool = True) -> Iterator[list[str]]:
        for question, vector in self._questions():
            hits = rank(self._index, question, vector if by_meaning else None, limit=TOP)
            yield [self._memories[hit.position].turn.id for hit in hits]

    def sample(self) -> Sample:
        index, fitted, values = self._index, [name in FITTED for name in FEATURES], []
        for question, vector in self._questions():
            matches, priors = Matches.of(index, question, vector), Priors.of(index, question.traits)
            values.append(features(matches, priors, index.layout)[fitted].T)
        ids = [self._memories[position].turn.id for position in index.layout.positions]
        evidence = np.array([[id in question.evidence for id in ids] for question in self._dialogue.questions])
        return Sample(np.array(values, np.float64), evidence / evidence.sum(axis=1, keepdims=True))

    def _questions(self) -> Iterator[tuple[Question, np.ndarray]]:
        for labelled in self._dialogue.questions:
            yield Question.parse(labelled.text, now=NOW, hash=hash_term), self._vectors[labelled.text][0]

    def _entry(self, position: int) -> Entry:
        turn, text, speaker, conversation = self._memories[position]
        return Entry(
            position,
            None if conversation is None else UUID(int=conversation),
            turn.occurred_at.timestamp(),
            terms_of(text, speaker=speaker, occurred_at=turn.occurred_at, hash=hash_term),
            self._vectors[embedding_text(text, speaker)],
        )


def memories_of(dialogue: Dialogue, storage: Storage) -> Iterator[Memory]:
    for number, session in enumerate(dialogue.sessions):
        for turn in session:
            yield from storage(turn, number)


def hash_term(term: str) -> int:
    return int.from_bytes(hashlib.blake2s(term.encode(), digest_size=4).digest(), signed=True)


def embed_all(dialogues: list[Dialogue]) -> dict[str, np.ndarray]:
    memories = (it for dialogue in dialogues for storage in STORAGES.values() for it in memories_of(dialogue, storage))
    texts = [*{embedding_text(it.text, it.speaker) for it in memories}]
    texts += [question.text for dialogue in dialogues for question in dialogue.questions]
    embedder = LocalEmbedder.load(DEFAULT_MODEL, Settings().cache_dir)
    try:
        return dict(zip(texts, asyncio.run(embedder.embed_documents(texts)), strict=True))
    finally:
        embedder.close()


def fit(samples: Sequence[Sample]) -> np.ndarray:
    """Newton's method, with short steps while it is far from the answer."""
    weights = np.zeros(samples[0].features.shape[-1])
    while True:
        gradient, hessian = RIDGE * weights, RIDGE * np.eye(len(weights))
        for values, evidence in samples:
            odds = np.exp(values @ weights)
            chances = odds / odds.sum(axis=1, keepdims=True)
            flat, expected = values.reshape(-1, len(weights)), (chances[:, None] @ values)[:, 0]
            gradient += (chances - evidence).ravel() @ flat
            hessian += (flat * chances.reshape(-1, 1)).T @ flat - expected.T @ expected
        step = np.linalg.solve(hessian, gradient)
        if abs(step).max() < 0.005:
            return weights
        weights -= step / max(1, abs(step).max())


def cross_validate(training: list[list[Sample]], names: Sequence[str]) -> float:
    """Leave out each dialogue in turn, and score it as messages, which is its first sample."""
    chosen = [[sample.only(names) for sample in samples] for samples in training]
    recalls = [
        held_out[0].recalls(fit([sample for samples in chosen if samples is not held_out for sample in samples]))
        for held_out in chosen
    ]
    return float(np.concatenate(recalls).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("locomo", type=Path)
    dialogues = locomo.load(parser.parse_args().locomo)
    vectors = embed_all(dialogues)
    questions = [question for dialogue in dialogues for question in dialogue.questions]

    def recall(storage: Storage, *, by_meaning: bool = True) -> float:
        spaces = (Space(dialogue, storage, vectors) for dialogue in dialogues)
        return locomo.recall_at(TOP, questions, (ids for it in spaces for ids in it.rankings(by_meaning=by_meaning)))

    # The mixed spaces teach how a fact compares with a message.
    training = [[Space(it, storage, vectors).sample() for storage in (as_message, as_either)] for it in dialogues]
    print(
        f"Evidence recall@{TOP} on {len(questions)} questions, cross-validated: {cross_validate(training, FITTED):.3f}"
    )

    print("\n| Feature | Fitted | In use | Cross-validated without it |\n|---|---|---|---|")
    for name, weight in zip(FITTED, fit([sample for samples in training for sample in samples]), strict=True):
        without = cross_validate(training, [other for other in FITTED if other != name])
        print(f"| {name} | {weight:.2f} | {FEATURES[name].weight:.2f} | {without:.3f} |")

    print("\n| Stored as | With the weights in use | With no vectors |\n|---|---|---|")
    for name, storage in STORAGES.items():
        print(f"| {name} | {recall(storage):.3f} | {recall(storage, by_meaning=False):.3f} |")


if __name__ == "__main__":
    main()
