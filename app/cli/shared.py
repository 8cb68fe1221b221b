"""What commands have in common: options, and the ways to the settings, the database and the runtime."""

import asyncio
from collections.abc import Awaitable, Callable
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from app.core.errors import OperatorError

if TYPE_CHECKING:
    from app.core.context import Runtime
    from app.settings import Settings

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
WithoutLedger = Annotated[
    bool,
    typer.Option("--without-ledger", help="Go on though the ledger is lost. Those erased since the backup come back."),
]
T = TypeVar("T")


def read_settings(**options: Any) -> "Settings":
    from pydantic import ValidationError

    from app.core.logs import configure_logging
    from app.settings import PREFIX, Settings

    try:
        settings = Settings(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        problems = (f"{PREFIX}{'_'.join(map(str, each['loc'])).upper()}: {each['msg']}" for each in error.errors())
        raise OperatorError("\n".join(problems)) from None
    configure_logging(settings.log_level)
    return settings


def on_database(work: Callable[["Settings", str], Awaitable[T]], *, may_create: bool = False) -> T:
    """Works beside a running server, or without one."""
    from app.core.postgres.cluster import database_url, existing_database_url

    async def run(settings: "Settings") -> T:
        async with (database_url if may_create else existing_database_url)(settings) as url:
            return await work(settings, url)

    return asyncio.run(run(read_settings()))


def register_everything() -> None:
    """Stores, jobs and lasting changes are known once their modules are imported. That is half of a start's time."""
    import_module("app.server")


def on_runtime(
    work: Callable[["Runtime"], Awaitable[T]], *, may_create: bool = False, accounts_only: bool = False
) -> T:
    """Work that touches only organizations, members and keys can skip `register_everything`."""
    from app.runtime import open_runtime

    if not accounts_only:
        register_everything()

    async def run(settings: "Settings", url: str) -> T:
        async with open_runtime(settings, url) as runtime:
            return await work(runtime)

    return on_database(run, may_create=may_create)


def on_ledger(work: Callable[["Runtime"], Awaitable[T]], *, may_create: bool = False) -> T:
    """For work that writes to the ledger, which must first be this installation's, and in step with the database."""
    from app.core.ledger.sharing import sharing_the_ledger
    from app.privacy.backups.replay import reconcile

    async def run(runtime: "Runtime") -> T:
        async with sharing_the_ledger(runtime):
            await reconcile(runtime)
            return await work(runtime)

    return on_runtime(run, may_create=may_create)
