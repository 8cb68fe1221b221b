from tests.agents.conftest import client

__all__ = ["client"]
