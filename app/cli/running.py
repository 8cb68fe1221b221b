"""Commands that run until they are stopped."""

from collections.abc import Coroutine
from typing import Annotated, Any

import typer

from app.cli.shared import WithoutLedger, read_settings

commands = typer.Typer()


Host = Annotated[str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")]


@commands.command()
def serve(
    host: Host = None,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="The port.", show_default="8000")] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Processes to serve with.", show_default="1")] = None,
    jobs: Annotated[
        bool | None, typer.Option(help="Or leave them to `forgetwell worker`.", show_default="jobs")
    ] = None,
    without_ledger: WithoutLedger = False,
) -> None:
    """Migrate the database, then serve the API and run its jobs."""
    from app import startup

    settings = read_settings(host=host, port=port, workers=workers, run_jobs=jobs)
    _run(startup.serve(settings, without_ledger=without_ledger))


@commands.command()
def worker(
    host: Host = None,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="For probes.", show_default="none")] = None,
    without_ledger: WithoutLedger = False,
) -> None:
    """Migrate the database, then run its jobs, and serve no API. Start as many as you need."""
    from app import startup

    _run(startup.work(read_settings(host=host, worker_port=port, run_jobs=True), without_ledger=without_ledger))


def _run(command: Coroutine[Any, Any, None]) -> None:
    import uvloop

    from app import startup

    uvloop.run(startup.run(command))
