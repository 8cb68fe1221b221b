"""Commands that replace the server's own keys."""

from typing import TYPE_CHECKING

import typer

from app.cli.shared import on_ledger, on_runtime

if TYPE_CHECKING:
    from app.core.context import Runtime

commands = typer.Typer()
rotate = typer.Typer(help="Replace one of the server's keys. Works beside running servers.", no_args_is_help=True)
commands.add_typer(rotate, name="rotate")


@rotate.command("master-key")
def rotate_master_key() -> None:
    """Wrap every key under a new master key: one made in the data folder, or FORGETWELL_MASTER_KEY if that is set."""
    from app.core.keys import rotation
    from app.core.keys.keyring import Keyring
    from app.core.keys.master_keys import OLD_KEYS_FILE

    async def run(runtime: "Runtime") -> None:
        print(f"The new master key wraps every key. Organizations: {await rotation.rotate_master_key(runtime):,}.")
        if file := runtime.use(Keyring).masters.file:
            print(f"Copy {file} to a safe place now: your earlier copy no longer opens the database.")
        kept_in = file.with_name(OLD_KEYS_FILE) if file else "FORGETWELL_OLD_MASTER_KEYS"
        print(
            f"Only older backups still need the old key, which is in {kept_in}.\n"
            "Run `forgetwell scrub`, make a new backup, and destroy the old key with the last of those."
        )

    on_runtime(run)


@rotate.command("receipt-key")
def rotate_receipt_key() -> None:
    """Sign receipts with a new key. The old public keys stay published, so older receipts still verify."""
    from app.core.keys.rotation import rotate_signing_key

    print(
        f"Receipts are now signed with the key {on_ledger(rotate_signing_key).kid}.\n"
        "Whoever saved /.well-known/jwks.json needs it again to verify new receipts."
    )
