"""Reads LoCoMo, and scores a ranking against its evidence labels.

The data is from Maharana, Lee, Tulyakov, Bansal, Barbieri and Fang, "Evaluating Very Long-Term Conversational Memory
of LLM Agents" (2024), https://github.com/snap-research/locomo. Its licence is CC BY-NC 4.0, so it is not included.
"""

import json
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

# Category 5 asks about things that were never said.
CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}


class Turn(NamedTuple):
    id: str  # unique within its dialogue
    speaker: str
    text: str  # ends with the caption of the image it shared, if any
    occurred_at: datetime  # the start of its session


class Question(NamedTuple):
    text: str
    evidence: frozenset[str]  # ids of the turns that answer it
    category: int


class Dialogue(NamedTuple):
    sessions: list[list[Turn]]
    questions: list[Question]

    @property
    def turns(self) -> list[Turn]:
        return [turn for session in self.sessions for turn in session]


def load(path: Path) -> list[Dialogue]:
    """Every dialogue, with its answerable questions that cite an existing turn."""
    dialogues = []
    for sample in json.loads(path.read_text(encoding="utf-8")):
        sessions = _sessions(sample["conversation"])
        known = {turn.id for session in sessions for turn in session}
        dialogues.append(Dialogue(sessions, _questions(sample["qa"], known)))
    return dialogues


def recall_at(k: int, questions: Iterable[Question], rankings: Iterable[Sequence[str]]) -> float:
    """The mean share of a question's evidence among the first k turn ids of its ranking."""
    return fmean(
        len(question.evidence.intersection(ids[:k])) / len(question.evidence)
        for question, ids in zip(questions, rankings, strict=True)
    )


def _sessions(conversation: dict[str, Any]) -> list[list[Turn]]:
    sessions = []
    for key in filter(re.compile(r"session_\d+").fullmatch, conversation):
        start = datetime.strptime(conversation[f"{key}_date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
        sessions.append(
            [
                Turn(turn["dia_id"], turn["speaker"], f"{turn['text']} {turn.get('blip_caption', '')}".strip(), start)
                for turn in conversation[key]
            ]
        )
    return sessions


def _questions(labels: list[dict[str, Any]], known: set[str]) -> list[Question]:
    questions = []
    for label in labels:
        evidence = known.intersection(re.findall(r"D\d+:\d+", " ".join(label.get("evidence", []))))
        if label["category"] in CATEGORIES and evidence:
            questions.append(Question(label["question"], frozenset(evidence), label["category"]))
    return questions
