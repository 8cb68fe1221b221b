"""Commands on erasure receipts."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from app.cli.shared import AsJson, read_settings

commands = typer.Typer()
receipt = typer.Typer(help="Erasure receipts.", no_args_is_help=True)
commands.add_typer(receipt, name="receipt")


@receipt.command("verify")
def verify_receipt(
    files: Annotated[list[Path], typer.Argument(help="Receipts as JSON, as pages or as JWS, or the API's answers.")],
    jwks: Annotated[
        Path | None,
        typer.Option(help="The issuing server's /.well-known/jwks.json.", show_default="this installation's keys"),
    ] = None,
    allow_gaps: Annotated[bool, typer.Option("--allow-gaps", help="The receipts need not be consecutive.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check receipts' signatures and their chain. Exits with 0 only if all are authentic, complete and unbroken."""
    from app.privacy.receipts.verification import own_public_keys, read_file, verify_files

    public_keys = read_file(jwks) if jwks else asyncio.run(own_public_keys(read_settings()))
    if not verify_files(files, public_keys, as_json=as_json, allow_gaps=allow_gaps):
        raise typer.Exit(1)
