"""Commands on the whole database."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.shared import WithoutLedger, on_database, read_settings, register_everything
from app.core.errors import OperatorError

if TYPE_CHECKING:
    from app.settings import Settings

commands = typer.Typer()
db = typer.Typer(help="The database.", no_args_is_help=True)
commands.add_typer(db, name="db")


@commands.command()
def backup(file: Annotated[Path, typer.Argument(help="Where to write it. An older backup there is replaced.")]) -> None:
    """Write the whole database to a file. Works beside a running server."""
    from app.core.postgres.archive import write_backup

    on_database(lambda _, url: write_backup(url, file))
    print(
        f"Wrote {file} ({file.stat().st_size / 1e6:,.1f} MB).\n"
        "The master key is not in it, and neither is the ledger. A restore needs both, so keep them safe, elsewhere."
    )


@commands.command()
def restore(
    file: Annotated[Path, typer.Argument(help="From `forgetwell backup`.")], without_ledger: WithoutLedger = False
) -> None:
    """Replace the database with a backup, and apply the ledger's newer entries again. Stop the server first."""
    from app.privacy.backups.replay import reconcile
    from app.privacy.backups.restore import restored
    from app.runtime import open_runtime

    register_everything()

    async def run(settings: "Settings") -> None:
        async with restored(settings, file, without_ledger=without_ledger) as (url, manifest):
            print(f"Restored the backup of {manifest.made_at}.", flush=True)
            async with open_runtime(settings, url) as runtime:
                print(f"Ledger entries applied again: {await reconcile(runtime, without_ledger=without_ledger):,}.")

    asyncio.run(run(read_settings()))


@commands.command()
def scrub() -> None:
    """Remove deleted rows' bytes from the database's files. Locks each table in turn, beside a running server too."""
    from app.privacy.backups.scrub import scrub

    done = on_database(scrub)
    print(f"Rewrote {done.tables} tables, and recorded that on the receipts that were waiting: {done.receipts:,}.")
    if done.wal_obstacles:
        raise OperatorError("\n  ".join(["The write-ahead log may still hold deleted rows.", *done.wal_obstacles]))


@db.command("url")
def print_db_url() -> None:
    """Print the owner's URL, for psql and pg_dump. The embedded database answers while the server runs."""
    from app.core.postgres.cluster import embedded_url, external_url

    settings = read_settings()
    print(external_url(settings) or embedded_url(settings.data_dir))


@db.command()
def distribute(
    sql: Annotated[bool, typer.Option("--sql", help="Print the script, and change nothing.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
) -> None:
    """Distribute the tables over a Citus cluster, by organization. For trials: read docs/deploy.md first."""
    if not (sql or yes):
        typer.confirm("This release is not expected to serve from distributed tables. Is this a copy?", abort=True)
    from app.core.postgres import citus

    register_everything()
    if sql:
        print(on_database(lambda _, url: citus.write_distribution(url)), end="")
    else:
        print(f"Distributed {on_database(lambda _, url: citus.distribute(url))} tables by org_id.")
