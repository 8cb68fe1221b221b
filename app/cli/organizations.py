"""Commands that make, list and delete organizations."""

import json
import os
import sys
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.shared import AsJson, on_ledger, on_runtime
from app.core.errors import AppError, OperatorError

if TYPE_CHECKING:
    from app.core.context import Runtime
    from app.tenancy.service import NewOrganization

commands = typer.Typer()
org = typer.Typer(help="Organizations.", no_args_is_help=True)
commands.add_typer(org, name="org")

OrgId = Annotated[str, typer.Argument(help="As `org list` prints it.")]


@commands.command()
def demo(
    url: Annotated[str | None, typer.Option(help="The server's address.", show_default="http://127.0.0.1:8000")] = None,
) -> None:
    """Fill a separate organization with invented data, and print a link to sign in with. Works beside a server."""
    from app.demo.service import create_demo
    from app.tenancy.models import Organization
    from app.tenancy.service import create_first_organization

    async def run(runtime: "Runtime") -> None:
        # Sign-in looks in the oldest organization, and a first start makes one only in an empty database.
        if first := await create_first_organization(runtime):
            _print_organization("your own organization first, which stays empty", first)
            print()
        new = await create_demo(runtime)
        print(
            "The demo is ready. With the server running, open this link and choose a password:\n\n"
            f"  {(url or runtime.settings.public_origin).rstrip('/')}{new.invitation_path}\n\n"
            f"To be rid of it: forgetwell org delete {Organization.format_id(new.id)}"
        )

    on_ledger(run, may_create=True)


@org.command("create")
def create_org(name: str, as_json: AsJson = False) -> None:
    """Create an organization, and print its keys once."""
    from app.tenancy.models import Organization
    from app.tenancy.service import create_organization

    name = os.fsencode(name).decode(errors="replace")
    new = on_runtime(lambda runtime: create_organization(runtime, name), may_create=True, accounts_only=True)
    org_id = Organization.format_id(new.id)
    if as_json:
        print(json.dumps({"organizationId": org_id, "adminKey": new.admin_key, "clientKey": new.client_key}))
    else:
        _print_organization(org_id, new)


@org.command("list")
def list_orgs(as_json: AsJson = False) -> None:
    """Print each organization's id and name."""
    from app.tenancy.models import Organization
    from app.tenancy.service import list_organizations

    names = on_runtime(list_organizations, accounts_only=True)
    found = [(Organization.format_id(org_id), name) for org_id, name in names.items()]
    if as_json:
        print(json.dumps([{"organizationId": org_id, "name": name} for org_id, name in found]))
    else:
        sys.stdout.writelines(f"{org_id}  {name!r}\n" for org_id, name in found)


@org.command("admin")
def add_org_admin(
    org_id: Annotated[str | None, typer.Argument(help="As `org list` prints it.", show_default="the only one")] = None,
    revoke_others: Annotated[
        bool, typer.Option("--revoke-others", help="Also revoke every other admin's keys and sessions.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Add an admin to an organization that has lost its admin key, and print their key and console link once."""
    from app.tenancy.models import Organization
    from app.tenancy.service import add_admin

    try:
        chosen = None if org_id is None else Organization.parse_id(org_id)
    except AppError:
        raise OperatorError("That is not an organization's id. `forgetwell org list` prints them.") from None
    add = partial(add_admin, org_id=chosen, revoke_others=revoke_others)
    new = on_ledger(add) if revoke_others else on_runtime(add, accounts_only=True)
    org_id = Organization.format_id(new.org_id)
    if as_json:
        print(json.dumps({"organizationId": org_id, "adminKey": new.key, "invitationPath": new.invitation_path}))
        return
    print(new.key)  # alone on standard output, for `ADMIN_KEY=$(…)`
    others = (
        f"Other admins' keys and sessions revoked: {new.revoked_keys:,}." if revoke_others else "Lost keys still work."
    )
    print(
        f"\nThat is the key of a new admin of {org_id}, shown only this once. {others}\n"
        f"They set a password for the console at the server's address and then\n\n  {new.invitation_path}",
        file=sys.stderr,
    )


@org.command("delete")
def delete_org(org_id: OrgId, yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False) -> None:
    """Delete all of an organization, and destroy its key. This cannot be undone."""
    if not yes:
        typer.confirm(f"Delete {org_id} with all its data, receipts and keys, for good?", abort=True)
    from app.core.models import now
    from app.privacy.erasure.organizations import delete_organization
    from app.tenancy.models import Organization

    on_ledger(lambda runtime: delete_organization(runtime, Organization.parse_id(org_id), now()))
    print(f"Deleted {org_id}. Its key stays in older backups, and in the database's files until the next scrub.")


def _print_organization(title: str, new: "NewOrganization") -> None:
    print(f"Created {title}. Its keys are shown only this once:\n")
    print(f"  export ADMIN_KEY={new.admin_key}\n  export CLIENT_KEY={new.client_key}")
    print(f"\nIts admin sets a password for the console at the server's address and then\n\n  {new.invitation_path}")
