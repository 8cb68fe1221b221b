"""Commands that run until they are stopped."""

from typing import Annotated

import typer

from app.cli.shared import WithoutLedger, read_settings

commands = typer.Typer()


@commands.command()
def serve(
    host: Annotated[str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")] = None,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="The port.", show_default="8000")] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Processes to serve with.", show_default="1")] = None,
    without_ledger: WithoutLedger = False,
) -> None:
    """Migrate the database, then serve the API and run its jobs."""
    import uvloop

    from app import startup

    uvloop.run(startup.run(read_settings(host=host, port=port, workers=workers), without_ledger=without_ledger))
