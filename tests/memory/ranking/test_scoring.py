from datetime import UTC, datetime, timedelta
from uuid import UUID

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.memory.ranking import Question, Signal, scoring
from app.memory.ranking.features import FEATURES, features
from app.memory.ranking.matches import Matches
from tests.memory.ranking.spaces import CHAT, NOW, ask, entry, facts, hash_term, index_of, positions, random_vectors

QUERY = random_vectors(999)[0]


def embedded(position, text, **details):
    return entry(position, text, vectors=random_vectors(position), **details)


def signal_of(position, signal, hits):
    return next(hit.signals[signal] for hit in hits if hit.position == position)


@pytest.mark.parametrize(
    ("text", "question"),
    [
        ("She bought two paintings", "buying a painting"),
        ("我的猫叫豆包", "豆包"),
        ("Мою кошку зовут Мурка", "кошка"),
        ("Søren trinkt Kaffee", "soren"),
        ("To be or not to be, I said", "to be"),
        ("👍", "👍"),
    ],
)
def test_with_no_vector_only_shared_words_find_a_memory(text, question):
    assert positions(ask(facts("Trains leave early", text, "今天下雨"), question)) == [1]


def test_characters_in_the_same_order_count_for_more():
    assert positions(ask(facts("我的猫叫豆包", "包里有豆"), "豆包")) == [0, 1]


@given(st.text(st.characters()), st.datetimes(timezones=st.just(UTC)))
def test_any_text_at_any_time_is_first_for_itself(text, at):
    index = index_of(embedded(0, text, at=at), embedded(1, f"{text} {text} and more", conversation=CHAT))
    assert ask(index, text, random_vectors(1)[0])[0].position == 0


def test_the_signals_add_up_to_the_score():
    index = index_of(*(embedded(at, f"I had tea {at} days ago?", speaker="Ana", conversation=CHAT) for at in range(9)))
    hits = ask(index, "When did Ana have tea today?", QUERY)
    assert [sum(hit.signals.values()) for hit in hits] == pytest.approx([hit.score for hit in hits])
    assert all(any(hit.signals[signal] for hit in hits) for signal in Signal)


def test_the_newest_of_equal_memories_comes_first():
    assert positions(ask(facts(*["green tea"] * 40), "tea", limit=3)) == [39, 38, 37]


def test_a_filter_gives_all_that_it_allows_and_nothing_else():
    index = index_of(*(embedded(at, "tea" if at % 2 else "coffee") for at in range(20)))
    assert sorted(positions(ask(index, "tea", QUERY, among=[2, 3, 4, 77]))) == [2, 3, 4]
    assert positions(ask(index, "tea", among=[2, 3])) == [3]
    assert ask(index, "tea", QUERY, among=[]) == []


def test_a_long_memory_scores_by_its_best_chunk():
    chunks = np.concatenate((random_vectors(5, chunks=3), QUERY[None]))
    index = index_of(embedded(0, "one"), entry(1, "pending"), entry(2, "long", vectors=chunks), embedded(3, "three"))
    assert ask(index, "anything", QUERY)[0].position == 2


def test_a_clear_paraphrase_beats_a_shared_word():
    near = QUERY * 0.8 + random_vectors(500) * 0.6
    others = (embedded(at, f"I wrote note {at}") for at in range(2, 300))
    index = index_of(entry(0, "I support Arsenal", vectors=near), embedded(1, "I led a football team"), *others)
    assert positions(ask(index, "favourite football team", QUERY, limit=2)) == [0, 1]


def test_a_code_counts_for_more_than_a_word_as_rare():
    assert positions(ask(facts("Order E417 left", "Order status unknown"), "status of order E417")) == [0, 1]


def test_what_a_named_speaker_always_sounds_like_is_not_meaning():
    voice, topic, *rest = np.eye(64)
    said = [0.8 * voice + 0.6 * other for other in rest] + [voice, 0.6 * voice + 0.8 * topic]
    index = index_of(
        *(entry(at, "so", speaker="Ana", conversation=CHAT, vectors=it[None]) for at, it in enumerate(said))
    )
    asked = 0.95 * voice + 0.31 * topic
    assert ask(index, "Hobbies?", asked)[0].position == len(said) - 2
    assert ask(index, "Ana's hobbies?", asked)[0].position == len(said) - 1


@given(st.floats(-5, 12), st.floats(0, 6), st.sampled_from([(0.5, 0), (0, 0.5)]))
def test_a_better_match_never_scores_less(meaning, words, gain):
    index = facts("tea", "tea")
    meanings, shared = np.add([[meaning], [words]], np.outer(gain, [0, 1]))
    matches = Matches.of(index, Question.parse("tea", now=NOW, hash=hash_term), None)
    values = features(matches._replace(meaning=meanings, words=shared), np.zeros(2), index.layout)
    worse, better = sum(FEATURES[name].weight * values[name] for name in ("meaning", "words", "overlap"))
    assert better > worse


def test_a_document_is_found_by_one_of_its_words():
    document = entry(300, " ".join(f"part{number}" for number in range(5000)))
    index = index_of(*(embedded(at, f"I wrote note {at}") for at in range(300)), document)
    assert ask(index, "part4417", QUERY)[0].position == 300


@pytest.mark.parametrize("others", [1, 300])
def test_a_pending_memory_is_first_for_its_words(others):
    index = index_of(*(embedded(at, f"I wrote note {at}") for at in range(others)), entry(others, "My locker is 4417"))
    assert ask(index, "What is my locker code?", QUERY)[0].position == others


@pytest.mark.parametrize(
    ("reply", "is_helped"),
    [
        ({"conversation": CHAT}, True),
        ({"conversation": CHAT, "at": NOW + timedelta(days=1)}, False),
        ({"conversation": UUID(int=2)}, False),
        ({}, False),
    ],
)
def test_context_reaches_only_through_one_sitting(reply, is_helped):
    index = index_of(
        embedded(0, "What is your favourite film?", conversation=CHAT),
        embedded(1, "Something else", conversation=UUID(int=3)),
        embedded(2, "Alien", **reply),
    )
    assert (signal_of(2, Signal.CONTEXT, ask(index, "favourite movie", random_vectors(0)[0])) > 0) == is_helped


def test_a_named_speaker_and_facts_about_them_beat_messages_that_greet_them():
    index = index_of(
        entry(0, "I like tea", speaker="Ana Lima", conversation=CHAT),
        entry(1, "Ana, I like tea", speaker="Bo", conversation=CHAT),
        entry(2, "Ana likes tea"),
    )
    assert ask(index, "Does Ana like tea?")[-1].position == 1


@pytest.mark.parametrize("when", ["on 7 May 2023", "in May 2023", "on May 7", "in May", "last year"])
def test_a_question_finds_what_was_said_when_it_names(when):
    days = datetime(2022, 1, 7, tzinfo=UTC), datetime(2023, 5, 7, 9, tzinfo=UTC), NOW
    index = index_of(*(entry(position, "I cooked dinner", at=at) for position, at in enumerate(days)))
    assert ask(index, f"What did I cook {when}?")[0].position == 1


def test_relative_dates_meet_across_days():
    index = index_of(entry(0, "Dentist next Thursday", at=NOW - timedelta(days=5)), entry(1, "Dentist next month"))
    assert ask(index, "Is the dentist tomorrow?")[0].position == 0


def test_asking_about_tonight_does_not_favour_all_that_was_said_today():
    index = facts("I cook pasta")
    assert signal_of(0, Signal.DATE, ask(index, "What shall I cook tonight?")) == 0
    assert signal_of(0, Signal.DATE, ask(index, "What did I cook today?")) > 0


@pytest.mark.parametrize("among", [None, range(0, 2000, 3), []])
def test_a_shortlist_finds_what_scoring_everything_does(monkeypatch, among):
    index = index_of(*(embedded(at, f"item {at % 97}", conversation=UUID(int=at // 25)) for at in range(2000)))
    in_full = ask(index, "item 42", QUERY, among=among)
    monkeypatch.setattr(scoring, "SHORTLIST_ABOVE", 100)
    monkeypatch.setattr(scoring, "_SEEDS", 30)
    assert positions(ask(index, "item 42", QUERY, among=among)) == positions(in_full)
