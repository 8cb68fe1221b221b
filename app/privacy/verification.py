"""`forgetwell receipt verify`."""

import json
from pathlib import Path
from typing import Any

from app.core.errors import OperatorError
from app.settings import Settings


def read_file(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise OperatorError(f"Cannot read {path} ({error.strerror}).") from None
    except UnicodeDecodeError:
        raise OperatorError(f"{path} is not UTF-8 text. Save it in that encoding.") from None


async def own_public_keys(settings: Settings) -> str:
    # Imported here, because checking against a saved key set needs no database.
    from app.core.database import Database
    from app.core.keyring import open_keyring
    from app.core.postgres.cluster import database_url

    if not settings.database_url and not (settings.data_dir / "postgres").exists():
        raise OperatorError(
            f"There is no Forgetwell in {settings.data_dir} whose key could check this. "
            "Save the issuing server's /.well-known/jwks.json, and pass it with --jwks."
        )
    async with database_url(settings) as url:
        db = Database(url, settings)
        try:
            return json.dumps((await open_keyring(settings, db)).public_keys())
        finally:
            await db.close()


def summarize(claims: Any) -> str:
    deleted = ", ".join(f"{store} {count:,}" for store, count in claims["deleted"].items())
    lines = {
        "Receipt": claims["id"],
        "Organization": claims["organizationId"],
        "Subject": json.dumps(claims["subject"]["names"], ensure_ascii=False) if "names" in claims["subject"] else "",
        "Ref under": ", ".join(claims["subject"]["apiClientIds"]),
        "Executed at": claims["executedAt"],
        "Deleted": f"{claims['deletedTotal']:,} records" + (f" ({deleted})" if deleted else ""),
        "Complete": "yes" if claims["complete"] else "NO: the check after deleting still found records",
    }
    return "\n".join(
        ["The signature is valid.", *(f"  {name + ':':14}{value}" for name, value in lines.items() if value)]
    )
