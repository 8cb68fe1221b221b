from contextlib import AsyncExitStack

import pytest

from tests.support.console import open_console


@pytest.fixture
async def console_of(browser, server):
    """Opens the console as the member whose client is given, or with none, signed out."""
    async with AsyncExitStack() as stack:
        yield lambda member=None, server=server: stack.enter_async_context(open_console(browser, server, member))


@pytest.fixture
async def console(console_of, acme):
    """As Acme's admin."""
    return await console_of(acme.admin)
