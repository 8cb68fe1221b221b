"""Fits the recall ranking's weights on LoCoMo, and shows how far they can be trusted.

Usage: python -m benchmarks.fit_ranking LOCOMO_JSON

The weights are those of a softmax over each question's memories, with a ridge penalty. Every cross-validated figure
comes from weights that never saw the conversation they are scored on. Copy new weights into
`app/memory/ranking/features.py`.
"""

import argparse
import asyncio
import hashlib
import random
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple
from uuid import UUID

import numpy as np

from app.inference.local import LocalEmbedder
from app.memory.ranking import Entry, Question, SpaceIndex, embedding_text, rank, terms_of
from app.memory.ranking.features import FEATURES, features
from app.memory.ranking.matches import Matches
from app.memory.ranking.priors import Priors
from app.settings import DEFAULT_EMBEDDER, Settings
from benchmarks import locomo
from benchmarks.locomo import Dialogue, Turn

TOP = 10
RIDGE = 1.0
TYPOS = 0.1  # the share of longer words that lose a letter
FITTED = [name for name in FEATURES if name not in ("exact", "lead")]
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


def as_hasty(turn: Turn, session: int) -> list[Memory]:
    """As people type: in bursts, with typos, and with few capitals or full stops."""
    chance = random.Random(turn.text)

    def mistype(word: re.Match[str]) -> str:
        at = chance.randrange(len(word[0]))
        return word[0][:at] + word[0][at + 1 :] if chance.random() < TYPOS else word[0]

    typed = re.sub(r"\w{4,}", mistype, turn.text if chance.random() < 0.5 else turn.text.lower())
    return [it._replace(turn=turn, text=it.text.rstrip(".!")) for it in as_burst(turn._replace(text=typed), session)]


STORAGES: dict[str, Storage] = {
    "messages": as_message,
    "one conversation, sittings told by time": lambda turn, _: as_message(turn, 0),
    "a message for each sentence (any one finds its turn)": as_burst,
    "the same, typed in haste": as_hasty,
    "no speakers": lambda turn, session: [Memory(turn, turn.text, None, session)],
    "every other session as facts": as_either,
    'facts, "Speaker: text"': as_fact,
    "facts, bare": lambda turn, _: [Memory(turn, turn.text, None, None)],
}
# Mixed spaces teach how a fact compares with a message, and hasty ones keep the weights from counting on tidy text.
TRAINED_ON = as_message, as_either, as_hasty


class Sample(NamedTuple):
    """One dialogue's questions, ready to be scored by any weights."""

    features: np.ndarray  # questions × memories × fitted features
    evidence: np.ndarray  # questions × memories: which of the question's evidence turns it is from, counting from 1

    def only(self, names: Sequence[str]) -> "Sample":
        return Sample(self.features[..., [FITTED.index(name) for name in names]], self.evidence)

    def recalls(self, weights: np.ndarray) -> np.ndarray:
        top = np.argsort(-self.features @ weights, axis=1)[:, :TOP]
        found = [len({*turns} - {0}) for turns in np.take_along_axis(self.evidence, top, axis=1).tolist()]
        return np.divide(found, self.evidence.max(axis=1))

    def targets(self, chances: np.ndarray) -> np.ndarray:
        """Each evidence turn gets an equal share, which its memories split by how likely they already are."""
        questions, rows = self.evidence.nonzero()
        turns = questions * self.evidence.max() + self.evidence[questions, rows]
        targets, likely = np.zeros_like(chances), chances[questions, rows]
        targets[questions, rows] = likely / np.bincount(turns, likely)[turns]
        return targets / targets.sum(axis=1, keepdims=True)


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
        index, values = self._index, []
        for question, vector in self._questions():
            matches, priors = Matches.of(index, question, vector), Priors.of(index, question.traits)
            named = features(matches, priors.asks, index.layout) | priors._asdict()
            values.append(np.transpose([named[name] for name in FITTED]))
        ids = [self._memories[position].turn.id for position in index.layout.positions]
        numbered = ({id: number for number, id in enumerate(it.evidence, 1)} for it in self._dialogue.questions)
        return Sample(np.array(values, np.float32), np.array([[turns.get(id, 0) for id in ids] for turns in numbered]))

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
    embedder = LocalEmbedder.load(DEFAULT_EMBEDDER, Settings().cache_dir)
    try:
        return dict(zip(texts, asyncio.run(embedder.embed_documents(texts)), strict=True))
    finally:
        embedder.close()


def fit(samples: Sequence[Sample], start: np.ndarray) -> np.ndarray:
    """Newton's method, with short steps while it is far from the answer."""
    weights = start.astype(np.float32)
    while True:
        gradient, hessian = RIDGE * weights, RIDGE * np.eye(len(weights))
        for sample in samples:
            values = sample.features
            odds = np.exp(values @ weights)
            chances = odds / odds.sum(axis=1, keepdims=True)
            flat, expected = values.reshape(-1, len(weights)), (chances[:, None] @ values)[:, 0]
            gradient += (chances - sample.targets(chances)).ravel() @ flat
            hessian += (flat * chances.reshape(-1, 1)).T @ flat - expected.T @ expected
        step = np.linalg.solve(hessian, gradient)
        if abs(step).max() < 0.005:
            return weights
        weights -= step / max(1, abs(step).max())


def cross_validate(training: list[list[Sample]], names: Sequence[str]) -> str:
    """Leave out each dialogue in turn, and score it in each of the ways that it is stored for training."""
    chosen = [[sample.only(names) for sample in samples] for samples in training]
    recalls = []
    for held_out in chosen:
        weights = fit([sample for samples in chosen if samples is not held_out for sample in samples], in_use(names))
        recalls.append([sample.recalls(weights) for sample in held_out])
    return " / ".join(f"{recall:.3f}" for recall in np.concatenate(recalls, axis=1).mean(axis=1))


def in_use(names: Sequence[str]) -> np.ndarray:
    return np.array([FEATURES[name].weight for name in names])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("locomo", type=Path)
    dialogues = locomo.load(parser.parse_args().locomo)
    vectors = embed_all(dialogues)
    questions = [question for dialogue in dialogues for question in dialogue.questions]

    def recall(storage: Storage, *, by_meaning: bool = True) -> float:
        spaces = (Space(dialogue, storage, vectors) for dialogue in dialogues)
        return locomo.recall_at(TOP, questions, (ids for it in spaces for ids in it.rankings(by_meaning=by_meaning)))

    training = [[Space(it, storage, vectors).sample() for storage in TRAINED_ON] for it in dialogues]
    print(f"Evidence recall@{TOP} on {len(questions)} questions,", " / ".join(it.__name__ for it in TRAINED_ON))
    print("Cross-validated:", cross_validate(training, FITTED))

    print("\n| Feature | Fitted | In use | Cross-validated without it |\n|---|---|---|---|")
    for name, weight in zip(
        FITTED, fit([sample for samples in training for sample in samples], in_use(FITTED)), strict=True
    ):
        without = cross_validate(training, [other for other in FITTED if other != name])
        print(f"| {name} | {weight:.2f} | {FEATURES[name].weight:.2f} | {without} |")

    print("\n| Stored as | With the weights in use | With no vectors |\n|---|---|---|")
    for name, storage in STORAGES.items():
        print(f"| {name} | {recall(storage):.3f} | {recall(storage, by_meaning=False):.3f} |")


if __name__ == "__main__":
    main()
