"""Commands that describe the API."""

import sys

import typer

commands = typer.Typer()


@commands.command()
def schema() -> None:
    """Print the GraphQL schema."""
    from app.api.schema import print_sdl

    sys.stdout.write(print_sdl())
