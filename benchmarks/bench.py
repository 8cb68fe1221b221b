"""What a section is given: the data, and a way to start the systems."""

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from benchmarks import database, workloads
from benchmarks.client import Forgetwell
from benchmarks.corpus import Corpus
from benchmarks.peers.process import Peer, start_peer
from benchmarks.server import Server, start_server
from benchmarks.system import Side, T


@dataclass
class Field:
    """Forgetwell and its peers, on one Postgres."""

    server: Server
    ours: Forgetwell
    peers: list[Peer]

    @property
    def sides(self) -> list[Side]:
        return [self.ours, *self.peers]


@dataclass
class Bench:
    corpus: Corpus
    peers: Sequence[str]
    size: float  # the share of their full size at which to build the large databases

    def scaled(self, rows: int) -> int:
        return round(rows * self.size)

    @asynccontextmanager
    async def field(self) -> AsyncIterator[Field]:
        """Freshly started systems that each hold the corpus, one turn to a memory."""
        async with AsyncExitStack() as stack:
            server = await stack.enter_async_context(start_server())
            ours = await server.create_organization()
            peers = [await stack.enter_async_context(start_peer(name, ours.database_url)) for name in self.peers]
            field = Field(server, ours, peers)
            await ours.observe(self.corpus.dialogues)
            for peer in peers:
                await peer.run(workloads.load, self.corpus.notes)
            for side in field.sides:
                await database.settle(side.database_url)
            yield field


def in_turn(sides: Sequence[T], round_number: int) -> Iterator[T]:
    """A different side goes first in each round, so that none always follows the same one."""
    for position in range(len(sides)):
        yield sides[(round_number + position) % len(sides)]
