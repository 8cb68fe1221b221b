"""Waking whoever waits on a row, in any process, through Postgres's LISTEN and NOTIFY.

A notice carries an id and nothing else. It means "look again", and may be repeated or spurious.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from uuid import UUID

import asyncpg

from app.core.database import Tx
from app.core.postgres.connections import stay_connected, until_lost

_CHANNEL = "forgetwell"


async def announce(tx: Tx | asyncpg.Connection, *row_ids: UUID) -> None:
    """Delivered when the transaction commits."""
    driver = tx.driver if isinstance(tx, Tx) else tx
    await driver.execute(f"SELECT pg_notify('{_CHANNEL}', id::text) FROM unnest($1::uuid[]) AS id", row_ids)


class Bus:
    def __init__(self, url: str) -> None:
        self._url = url
        self._waiting: defaultdict[str, set[asyncio.Event]] = defaultdict(set)
        self.connected = asyncio.Event()
        self.on_notice: list[Callable[[UUID | None], None]] = []
        """Each is called with every id that is announced, and with None when some may have been missed."""

    @contextmanager
    def listening(self, *row_ids: UUID) -> Iterator[asyncio.Event]:
        """Clear the event before each look, and wait for it after, so that no change falls in between."""
        event, topics = asyncio.Event(), {str(row_id) for row_id in row_ids}
        for topic in topics:
            self._waiting[topic].add(event)
        try:
            yield event
        finally:
            for topic in topics:
                self._waiting[topic].discard(event)
                if not self._waiting[topic]:
                    del self._waiting[topic]

    async def keep_listening(self) -> None:
        await stay_connected(self._url, self._listen)

    async def _listen(self, driver: asyncpg.Connection) -> None:
        await driver.add_listener(_CHANNEL, lambda *notice: self._hear(notice[-1]))
        for topic in self._waiting:  # anything may have changed while nobody listened
            self._wake(topic)
        for callback in self.on_notice:
            callback(None)
        self.connected.set()
        try:
            await until_lost(driver)
        finally:
            self.connected.clear()

    def _hear(self, topic: str) -> None:
        self._wake(topic)
        for callback in self.on_notice:
            callback(UUID(topic))

    def _wake(self, topic: str) -> None:
        for event in self._waiting.get(topic, ()):
            event.set()
