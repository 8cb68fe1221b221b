"""LoCoMo as users, notes and queries: each dialogue is one end user."""

import random
from collections.abc import Iterator
from itertools import count, cycle, islice
from statistics import median_low

from benchmarks.locomo import Dialogue, Turn
from benchmarks.system import Ask, Note


class Corpus:
    def __init__(self, dialogues: list[Dialogue]) -> None:
        self.dialogues = {f"user-{number}": dialogue for number, dialogue in enumerate(dialogues)}
        self.notes = {user: [_note(turn) for turn in dialogue.turns] for user, dialogue in self.dialogues.items()}
        self.asks = [Ask(user, q.text) for user, dialogue in self.dialogues.items() for q in dialogue.questions]
        self._supply = cycle(note for notes in self.notes.values() for note in notes)
        self._serials = count()

    def take_notes(self, size: int) -> list[Note]:
        """The next turns, under ids that no other note has."""
        return [note._replace(id=f"note-{next(self._serials)}") for note in islice(self._supply, size)]

    def unique_questions(self) -> Iterator[Ask]:
        return _shuffled_once_each(self.asks)

    def unique_openings(self) -> Iterator[Ask]:
        """For when the questions would run out: the start of each turn, with as many words as the median question."""
        length = median_low(len(ask.text.split()) for ask in self.asks)
        turns = ((user, turn.text.split()) for user, dialogue in self.dialogues.items() for turn in dialogue.turns)
        return _shuffled_once_each([Ask(user, " ".join(said[:length])) for user, said in turns if len(said) >= length])


def take(asks: Iterator[Ask], size: int) -> list[Ask]:
    taken = list(islice(asks, size))
    if len(taken) < size:
        raise SystemExit("The data set is too small to do without repeating a query. Give five dialogues or more.")
    return taken


def _note(turn: Turn) -> Note:
    return Note(turn.id, f"{turn.speaker}: {turn.text}", turn.occurred_at)


def _shuffled_once_each(asks: list[Ask]) -> Iterator[Ask]:
    unique = list({ask.text: ask for ask in asks}.values())
    random.Random(0).shuffle(unique)
    return iter(unique)
