"""A receipt as a document: JSON for a machine, or a page to print. Either can be verified offline as it is."""

import json
from datetime import datetime
from enum import StrEnum

from app.core.context import Context
from app.core.keys.keyring import Keyring
from app.privacy.models import Receipt
from app.privacy.pages import hash_page, load_template
from app.privacy.receipts.signing import hash_of, read_claims, sign
from app.tenancy.links import Links
from app.tenancy.models import Organization


class ReceiptFormat(StrEnum):
    JSON = "JSON"
    HTML = "HTML"


RECEIPT_LINKS = {
    form: Links(f"/receipts/{{token}}.{form.lower()}", Receipt, for_erasers=True) for form in ReceiptFormat
}


async def write_document(ctx: Context, jws: str, form: ReceiptFormat, scrubbed_at: datetime | None) -> str:
    claims = read_claims(jws)
    if form is ReceiptFormat.JSON:
        return json.dumps({"claims": claims, "jws": jws}, ensure_ascii=False, indent=2) + "\n"
    # The page carries a copy of the receipt that also signs the page, so nothing that a reader sees can be changed.
    key, claims = ctx.use(Keyring).signing_key, {"copyOf": hash_of(jws)} | claims
    organization = await ctx.get(Organization, ctx.caller.org_id)
    page, scrubbed = load_template("receipt.html"), scrubbed_at and scrubbed_at.isoformat()
    shown = {"receipt": claims, "organization": organization.name, "kid": key.kid, "scrubbed_at": scrubbed}
    signed = sign(claims | {"pageHash": hash_page(await page.render_async(shown, jws=""))}, key)
    return await page.render_async(shown, jws=signed)
