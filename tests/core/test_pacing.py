from types import SimpleNamespace
from uuid import uuid4

import pytest

from app.core.fairness import pacing
from app.core.fairness.pacing import HEAD_START_SECONDS, LOOK_SECONDS, Work

OURS, THEIRS = uuid4(), uuid4()


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, perf_counter=lambda: clock.now)
    monkeypatch.setattr(pacing, "time", clock)
    monkeypatch.setattr(pacing, "_newest", {})
    return clock


def given_up(work, clock, asker):
    """How many of its pauses the work takes for one request that never ends."""
    with Work(asker, is_request=True):
        count = 0
        for seconds in work.pauses():
            clock.now, count = clock.now + seconds, count + 1
        return count


def test_only_long_work_gives_way_and_only_to_another_organizations_new_request(clock):
    work = Work(OURS, is_request=True)
    assert given_up(work, clock, THEIRS) == 0

    clock.now += 1
    assert given_up(work, clock, OURS) == 0
    assert given_up(work, clock, THEIRS) == pytest.approx(HEAD_START_SECONDS / LOOK_SECONDS, abs=1)
    assert list(work.pauses()) == []


def test_long_work_keeps_half_of_its_time_among_endless_requests(clock):
    work, given = Work(OURS, is_request=False), 0
    for _ in range(1_000):
        clock.now += LOOK_SECONDS
        given += given_up(work, clock, THEIRS)

    assert given == pytest.approx(1_000, rel=0.02)
