import pytest

from tests.support.loopback import serve_on_loopback
from tests.support.server import migrated_database, run_server
from tests.support.webhooks import Receiver


@pytest.fixture(scope="session")
async def receiver_server():
    async with serve_on_loopback(Receiver) as running:
        yield running


@pytest.fixture
def receiver(receiver_server):
    yield receiver_server
    receiver_server.release()


@pytest.fixture(scope="session")
def allowing(provider_server, receiver_server):
    """Settings that let a server reach the receiver."""
    return provider_server.settings | {"outbound_allow": [provider_server.address, receiver_server.address]}


@pytest.fixture(scope="session")
async def server(postgres, allowing):
    async with migrated_database(postgres) as url, run_server(url, **allowing) as running:
        yield running


@pytest.fixture
async def hook(acme, receiver):
    return await receiver.add(acme)
