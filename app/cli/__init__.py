"""The `forgetwell` command. Each command imports what it needs, so that none waits for another's libraries."""

import atexit
import gc
import os
import sys

import typer

from app.cli import api, database, doctor, keys, organizations, receipts, running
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
for group in (running, doctor, organizations, database, keys, receipts, api):
    cli.add_typer(group.commands)


def main() -> None:
    # Requests run side by side already, and BLAS threads would only spin against the embedder.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # By default the collector walks the modules again and again as they load, and once more at the end.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        cli()
    except (OperatorError, AppError) as error:
        sys.exit(f"forgetwell: {error}")
