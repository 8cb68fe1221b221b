"""What a section is given: the data, and a way to start the systems."""

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from benchmarks import database, workloads
from benchmarks.client import Forgetwell
from benchmarks.corpus import Corpus
from benchmarks.peers.process import Peer, start_peer
from benchmarks.server import Server, start_server
from benchmarks.system import T


@dataclass
class Bench:
    corpus: Corpus
    peers: Sequence[str]
    size: float  # the share of their full size at which to build the large databases
    model_url: str | None = None  # of a real chat model, for the learning section
    model_name: str = ""
    soak_minutes: float = 20
    peer_threads: int = 1

    def scaled(self, rows: int) -> int:
        return round(rows * self.size)

    @asynccontextmanager
    async def forgetwell(self, **settings: str) -> AsyncIterator[tuple[Server, Forgetwell]]:
        """A fresh server, and an organization that has observed the corpus."""
        async with start_server(**settings) as server:
            ours = await server.create_organization()
            await ours.observe(self.corpus.dialogues)
            await database.settle(ours.database_url)
            yield server, ours

    @asynccontextmanager
    async def peers_beside(self, ours: Forgetwell, *, loaded: bool = True) -> AsyncIterator[list[Peer]]:
        """Each holds the corpus, a turn to a memory. They use the server's Postgres, so it must not restart."""
        async with AsyncExitStack() as stack:
            peers: list[Peer] = []
            for name in self.peers:
                peer = await stack.enter_async_context(start_peer(name, ours.database_url, self.peer_threads))
                peers.append(peer)
                await peer.run(workloads.load, self.corpus.notes if loaded else {})
                await database.settle(peer.database_url)
            yield peers


def in_turn(sides: Sequence[T], round_number: int) -> Iterator[T]:
    """A different side goes first in each round, so that none always follows the same one."""
    for position in range(len(sides)):
        yield sides[(round_number + position) % len(sides)]
