"""The `forgetwell` command. Each command imports what it needs, so that none waits for another's libraries."""

import sys

import typer

from app.cli import api, database, organizations, receipts, running
from app.core.errors import AppError, OperatorError
from app.imports.command.main import import_files

# Tracebacks with local variables would print content and keys.
cli = typer.Typer(
    help="The memory backend for AI agents that can prove it forgot.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    add_completion=False,
)
cli.command("import")(import_files)
for group in (running, organizations, database, receipts, api):
    cli.add_typer(group.commands)


def main() -> None:
    try:
        cli()
    except (OperatorError, AppError) as error:
        sys.exit(f"forgetwell: {error}")
