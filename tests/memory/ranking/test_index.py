from datetime import timedelta
from unittest.mock import patch
from uuid import UUID

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from app.memory.ranking import Entry, SpaceIndex
from tests.memory.ranking.spaces import NOW, ask, entry, facts, index_of, positions, random_vectors

POSITIONS = st.integers(0, 24)
texts = st.lists(st.sampled_from(["tea", "cat", "Ana", "paint", "I", "yesterday", "?", "猫"]), max_size=5).map(" ".join)
entries = st.builds(
    entry,
    POSITIONS,
    texts,
    speaker=st.sampled_from([None, "Ana", "Bo"]),
    conversation=st.sampled_from([None, UUID(int=0), UUID(int=1)]),
    at=st.sampled_from([NOW, NOW - timedelta(days=1)]),
    vectors=st.none() | st.builds(random_vectors, st.integers(0, 50), st.integers(1, 3)),
)
puts, keeps = st.lists(entries, max_size=8), st.sets(POSITIONS, min_size=15)


@given(st.lists(puts | keeps, max_size=8), texts, st.sampled_from([None, random_vectors(99)[0]]))
def test_an_index_changed_step_by_step_ranks_as_one_built_at_once(steps, question, vector):
    index, held = SpaceIndex(), dict[int, Entry]()
    with patch.multiple("app.memory.ranking.index", _SMALL_SEGMENT=2, _LARGE_SEGMENT=6):
        for step in steps:
            if isinstance(step, set):
                index.keep(np.array([*step]))
                held = {position: it for position, it in held.items() if position in step}
            else:
                index.put(step)
                held |= {it.position: it for it in step}
            ask(index, question, vector)

    hits = ask(index, question, vector, limit=30)

    assert hits == ask(index_of(*held.values()), question, vector, limit=30)
    assert all(np.isfinite(hit.score) for hit in hits)
    assert vector is None or sorted(positions(hits)) == sorted(held)
    assert (len(index), index.pending) == (len(held), sum(it.vectors is None for it in held.values()))


def test_a_replaced_memory_loses_its_old_words():
    index = facts("green tea")
    index.put([entry(0, "black coffee")])
    assert (positions(ask(index, "tea")), positions(ask(index, "coffee"))) == ([], [0])


def test_dropped_memories_take_no_room():
    index = index_of(entry(0, "green tea", vectors=random_vectors(0)))
    index.keep(np.array([], np.int64))
    assert (len(index), index.nbytes, ask(index, "tea")) == (0, 0, [])
