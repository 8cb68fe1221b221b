"""The `forgetwell` command. Each command imports what it needs, so that none waits for another's libraries."""

import asyncio
import json
import os
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from app.core.errors import AppError, OperatorError
from app.imports.command.main import import_files

if TYPE_CHECKING:
    from app.core.context import Runtime
    from app.settings import Settings
    from app.tenancy.service import NewOrganization

# Tracebacks with local variables would print content and keys.
cli = typer.Typer(
    help="The memory backend for AI agents that can prove it forgot.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    add_completion=False,
)
org = typer.Typer(help="Organizations.", no_args_is_help=True)
db = typer.Typer(help="The database.", no_args_is_help=True)
receipt = typer.Typer(help="Erasure receipts.", no_args_is_help=True)
cli.add_typer(receipt, name="receipt")
cli.add_typer(org, name="org")
cli.add_typer(db, name="db")
cli.command("import")(import_files)

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
OrgId = Annotated[str, typer.Argument(help="As `org list` prints it.")]
WithoutLedger = Annotated[
    bool,
    typer.Option("--without-ledger", help="Go on though the ledger is lost. Those erased since the backup come back."),
]
T = TypeVar("T")


def _settings(**options: Any) -> "Settings":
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


def _on_database(work: Callable[["Settings", str], Awaitable[T]], *, may_create: bool = False) -> T:
    """Works beside a running server, or without one."""
    from app.core.postgres.cluster import database_url, existing_database_url

    async def run(settings: "Settings") -> T:
        async with (database_url if may_create else existing_database_url)(settings) as url:
            return await work(settings, url)

    return asyncio.run(run(_settings()))


def _on_runtime(work: Callable[["Runtime"], Awaitable[T]], *, may_create: bool = False) -> T:
    from app.server import open_runtime

    async def run(settings: "Settings", url: str) -> T:
        async with open_runtime(settings, url) as runtime:
            return await work(runtime)

    return _on_database(run, may_create=may_create)


@cli.command()
def serve(
    host: Annotated[str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")] = None,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="The port.", show_default="8000")] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Processes to serve with.", show_default="1")] = None,
    without_ledger: WithoutLedger = False,
) -> None:
    """Migrate the database, then serve the API and run its jobs."""
    # Requests run side by side already, and BLAS threads would only spin against the embedder.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    import uvloop

    from app import startup

    uvloop.run(startup.run(_settings(host=host, port=port, workers=workers), without_ledger=without_ledger))


@cli.command()
def demo(
    url: Annotated[str | None, typer.Option(help="The server's address.", show_default="http://127.0.0.1:8000")] = None,
) -> None:
    """Fill a separate organization with invented data, and print a link to sign in with. Works beside a server."""
    from app.demo.service import create_demo
    from app.listener import origin_of
    from app.privacy.backups.replay import reconcile
    from app.tenancy.models import Organization
    from app.tenancy.service import create_first_organization

    async def run(runtime: "Runtime") -> None:
        await reconcile(runtime, without_ledger=False)
        # Sign-in looks in the oldest organization, and a first start makes one only in an empty database.
        if first := await create_first_organization(runtime):
            _print_organization("your own organization first, which stays empty", first)
            print()
        new = await create_demo(runtime)
        print(
            "The demo is ready. With the server running, open this link and choose a password:\n\n"
            f"  {(url or origin_of(runtime.settings)).rstrip('/')}{new.invitation_path}\n\n"
            f"To be rid of it: forgetwell org delete {Organization.format_id(new.id)}"
        )

    _on_runtime(run, may_create=True)


@org.command("create")
def create_org(name: str, as_json: AsJson = False) -> None:
    """Create an organization, and print its keys once."""
    from app.tenancy.models import Organization
    from app.tenancy.service import create_organization

    name = os.fsencode(name).decode(errors="replace")
    new = _on_runtime(lambda runtime: create_organization(runtime, name), may_create=True)
    org_id = Organization.format_id(new.id)
    if as_json:
        print(json.dumps({"organizationId": org_id, "adminKey": new.admin_key, "clientKey": new.client_key}))
    else:
        _print_organization(org_id, new)


def _print_organization(title: str, new: "NewOrganization") -> None:
    print(f"Created {title}. Its keys are shown only this once:\n")
    print(f"  export ADMIN_KEY={new.admin_key}\n  export CLIENT_KEY={new.client_key}")
    print(f"\nIts admin sets a password for the console at the server's address and then\n\n  {new.invitation_path}")


@org.command("list")
def list_orgs(as_json: AsJson = False) -> None:
    """Print each organization's id and name."""
    from app.tenancy.models import Organization
    from app.tenancy.service import list_organizations

    found = [(Organization.format_id(org_id), name) for org_id, name in _on_runtime(list_organizations).items()]
    if as_json:
        print(json.dumps([{"organizationId": org_id, "name": name} for org_id, name in found]))
    else:
        sys.stdout.writelines(f"{org_id}  {name!r}\n" for org_id, name in found)


@org.command("admin")
def add_org_admin(org_id: OrgId) -> None:
    """Add an admin to an organization that has lost its last admin key, and print theirs once."""
    from app.tenancy.models import Organization
    from app.tenancy.service import add_admin

    print(_on_runtime(lambda runtime: add_admin(runtime, Organization.parse_id(org_id))))


@org.command("delete")
def delete_org(org_id: OrgId, yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False) -> None:
    """Delete all of an organization, and destroy its key. This cannot be undone."""
    if not yes:
        typer.confirm(f"Delete {org_id} with all its data, receipts and keys, for good?", abort=True)
    from app.core.models import now
    from app.privacy.erasure.organizations import delete_organization
    from app.tenancy.models import Organization

    _on_runtime(lambda runtime: delete_organization(runtime, Organization.parse_id(org_id), now()))
    print(f"Deleted {org_id}. Its key stays in older backups, and in the database's files until the next scrub.")


@cli.command()
def backup(file: Annotated[Path, typer.Argument(help="Where to write it. An older backup there is replaced.")]) -> None:
    """Write the whole database to a file. Works beside a running server."""
    from app.core.postgres.archive import write_backup

    _on_database(lambda _, url: write_backup(url, file))
    print(
        f"Wrote {file} ({file.stat().st_size / 1e6:,.1f} MB).\n"
        "The master key is not in it, and neither is the ledger. A restore needs both, so keep them safe, elsewhere."
    )


@cli.command()
def restore(
    file: Annotated[Path, typer.Argument(help="From `forgetwell backup`.")], without_ledger: WithoutLedger = False
) -> None:
    """Replace the database with a backup, and apply the ledger's newer entries again. Stop the server first."""
    from app.privacy.backups.replay import reconcile
    from app.privacy.backups.restore import restored
    from app.server import open_runtime

    async def run(settings: "Settings") -> None:
        async with restored(settings, file, without_ledger=without_ledger) as (url, manifest):
            print(f"Restored the backup of {manifest.made_at}.", flush=True)
            async with open_runtime(settings, url) as runtime:
                print(f"Ledger entries applied again: {await reconcile(runtime, without_ledger=without_ledger):,}.")

    asyncio.run(run(_settings()))


@cli.command()
def scrub() -> None:
    """Remove deleted rows' bytes from the database's files. Locks each table in turn, beside a running server too."""
    from app.privacy.backups.scrub import scrub

    done = _on_database(scrub)
    print(f"Rewrote {done.tables} tables, and recorded that on the receipts that were waiting: {done.receipts:,}.")
    if done.wal_obstacles:
        raise OperatorError("\n  ".join(["The write-ahead log may still hold deleted rows.", *done.wal_obstacles]))


@db.command("url")
def print_db_url() -> None:
    """Print the owner's URL, for psql and pg_dump. The embedded database answers while the server runs."""
    from app.core.postgres.cluster import embedded_url, external_url

    settings = _settings()
    print(external_url(settings) or embedded_url(settings.data_dir))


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

    public_keys = read_file(jwks) if jwks else asyncio.run(own_public_keys(_settings()))
    if not verify_files(files, public_keys, as_json=as_json, allow_gaps=allow_gaps):
        raise typer.Exit(1)


@cli.command()
def schema() -> None:
    """Print the GraphQL schema."""
    from app.api.schema import print_sdl

    sys.stdout.write(print_sdl())


def main() -> None:
    try:
        cli()
    except (OperatorError, AppError) as error:
        sys.exit(f"forgetwell: {error}")
