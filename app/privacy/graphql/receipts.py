from datetime import datetime
from typing import Annotated, Self

import strawberry
from strawberry.scalars import JSON

from app.core.context import Context
from app.core.graphql import (
    After,
    Before,
    Connection,
    First,
    Info,
    Last,
    Node,
    about,
    described,
    paginate,
    parse_optional_id,
    public_id,
    publish_enum,
)
from app.core.ledger.models import LedgerEntry
from app.privacy import models
from app.privacy.erasure.service import Order, erase
from app.privacy.graphql.left_behind import Leaver
from app.privacy.graphql.previews import STORE, SubjectInput
from app.privacy.graphql.progress import PROGRESS_KEY
from app.privacy.receipts import chain
from app.privacy.receipts import service as receipts
from app.privacy.receipts.continuity import ChainProblem
from app.privacy.receipts.documents import RECEIPT_LINKS, ReceiptFormat, write_document
from app.privacy.receipts.signing import hash_of, read_claims
from app.privacy.requests.models import PrivacyRequest

publish_enum(
    models.ReceiptKind,
    "What a receipt is for.",
    ERASURE="Records were erased.",
    HANDOVER="A leaver's personal memory changed hands.",
)
publish_enum(
    ReceiptFormat,
    "A receipt's form as a document. `forgetwell receipt verify` takes either.",
    JSON="Its claims and its JWS.",
    HTML="A page to print.",
)
publish_enum(
    ChainProblem,
    "What is wrong at one place in a chain of receipts.",
    MISSING="It was issued, and is not there.",
    ALTERED="Its signature does not hold, or it is not the receipt whose hash the next one signed.",
    FORKED="Two receipts have this number, as after a restore without the ledger.",
)


Naming = Annotated[SubjectInput | None, about("Issue a copy with these names in it. Each must be one that was erased.")]
Format = Annotated[ReceiptFormat, about("Which document.")]


class DeskNode(Node):
    """For admins, and members who may erase."""

    @classmethod
    async def fetch(cls, ctx: Context, given_id: str) -> Self:
        ctx.caller.require_eraser()
        return await super().fetch(ctx, given_id)


@strawberry.type(description="What went from one store.")
class StoreCount:
    store: str = described(STORE)
    count: int = described("Records.")


@strawberry.type(description="The signed record of one erasure or handover. It holds no name.")
class ErasureReceipt(DeskNode):
    model = models.Receipt

    kind: models.ReceiptKind = described("What it is for.")
    sequence: int = described("Its place in the organization's chain of receipts, from 1.")
    hash: str = described("The SHA-256 of `jws` in hex, which the next receipt signs.")
    executed_at: datetime = described("When the records were deleted.")
    deleted: list[StoreCount] = described("The records by store.")
    deleted_total: int = described("Records in all.")
    others_affected: int = described("End users and members, other than the subject, who lost records.")
    complete: bool = described("True when the search, run again before the commit, found nothing.")
    claims: JSON = described(
        "Everything that is signed, with who erased, how it was checked and what was out of reach."
    )
    scrubbed_at: datetime | None = described(
        "When a scrub removed the deleted rows' bytes from the database's files, the write-ahead log included."
    )
    tables_scrubbed_at: datetime | None = described("When a scrub removed them from the tables, if not from that log.")
    signed: strawberry.Private[str]

    @classmethod
    def of(cls, row: models.Receipt) -> Self:
        claims = read_claims(row.jws)
        return cls(
            id=public_id(cls.model, row.id),
            kind=models.ReceiptKind(row.kind),
            sequence=row.sequence,
            hash=hash_of(row.jws),
            executed_at=row.created_at,
            deleted=[StoreCount(store=store, count=count) for store, count in claims["deleted"].items()],
            deleted_total=claims["deletedTotal"],
            others_affected=claims["othersAffected"],
            complete=claims["complete"],
            claims=claims,
            scrubbed_at=row.scrubbed_at,
            tables_scrubbed_at=row.tables_scrubbed_at,
            signed=row.jws,
        )

    @strawberry.field(description="Whether it would outlast a restore. False only while the ledger cannot be reached.")
    async def in_ledger(self, info: Info) -> bool:
        return (await info.context.get(LedgerEntry, self.model.parse_id(self.id))).is_appended

    @strawberry.field(description="For the removal of a member, and the putting back of a handover.")
    def leaver(self) -> Leaver | None:
        return Leaver.of(self.model.parse_id(self.id), self.claims)

    @strawberry.field(description="The receipt as a compact JWS. Its key is at `/.well-known/jwks.json`.")
    def jws(self, info: Info, naming: Naming = None) -> str:
        return self._named(info.context, naming)

    @strawberry.field(description="A path on this server, signed and short-lived. Its document names nobody.")
    def download_url(self, info: Info, format: Format = ReceiptFormat.JSON) -> str:
        return RECEIPT_LINKS[format].make(info.context, self.model.parse_id(self.id))

    @strawberry.field(description="The document itself, to save as a file. Only this way can it name the subject.")
    async def document(self, info: Info, format: Format = ReceiptFormat.JSON, naming: Naming = None) -> str:
        return await write_document(info.context, self._named(info.context, naming), format, self.scrubbed_at)

    def _named(self, ctx: Context, naming: SubjectInput | None) -> str:
        return receipts.reissue(ctx, self.signed, naming.parse()) if naming else self.signed


@strawberry.type(description="A place where a chain of receipts is broken.")
class ChainBreak:
    problem: ChainProblem = described("What is wrong.")
    first: int = described("The `sequence` of the first receipt concerned.")
    last: int = described("That of the last. Only missing receipts come as a range.")


@strawberry.type(description="The organization's receipts, checked as a chain.")
class ReceiptChain:
    length: int = described("How many receipts were issued.")
    head_hash: str | None = described("The newest one's `hash`. Kept elsewhere, it vouches for them all.")
    intact: bool = described("Whether each is there, as it was issued.")
    breaks: list[ChainBreak] = described("What is wrong, in order.")


@strawberry.type
class ReceiptQueries:
    @strawberry.field(description="Check each receipt's signature and place. For admins, and members who may erase.")
    async def receipt_chain(self, info: Info) -> ReceiptChain | None:
        checked = await chain.check_chain(info.context)
        breaks = [ChainBreak(**vars(each)) for each in checked.breaks]
        return ReceiptChain(length=checked.length, head_hash=checked.head_hash, intact=not breaks, breaks=breaks)

    @strawberry.field(description="One receipt, or `NOT_FOUND`. For admins, and members who may erase.")
    async def erasure_receipt(self, info: Info, id: strawberry.ID) -> ErasureReceipt | None:
        return await ErasureReceipt.fetch(info.context, id)

    @strawberry.field(description="Receipts, newest first. For admins, and members who may erase.")
    async def erasure_receipts(
        self,
        info: Info,
        subject: Annotated[SubjectInput | None, about("Only erasures that searched for any of these.")] = None,
        kind: Annotated[models.ReceiptKind | None, about("Only receipts of this kind.")] = None,
        first: First = None,
        after: After = None,
        last: Last = None,
        before: Before = None,
    ) -> Connection[ErasureReceipt] | None:
        query = receipts.select_receipts(info.context, subject.parse() if subject else None, kind)
        return await paginate(info.context, ErasureReceipt, query, (first, after, last, before), descending=True)


@strawberry.input(description="An erasure to carry out.")
class ErasureExecuteInput:
    preview_token: str = described("From `erasurePreview`.")
    confirm: str = described("Must be `ERASE`.")
    request_id: strawberry.ID | None = described(
        "An erasure request to close with the receipt, even if the preview searched for only part of what it names.",
        default=None,
    )
    include_new_matches: bool = described(
        "Also delete other people's records that match only since the preview, and not fail with `PREVIEW_STALE`.",
        default=False,
    )
    leave_out_new_identifiers: bool = described(
        "Go ahead without the aliases that were learned since the preview, and not fail with `PREVIEW_STALE`. The "
        "receipt counts them.",
        default=False,
    )
    progress_key: str | None = described(PROGRESS_KEY, default=None)
    suppress_single_words: bool = described(
        "Keep a name of one word out of later imports too. It also keeps out everyone else of that name.",
        default=False,
    )


@strawberry.type(description="A finished erasure.")
class ErasureExecutePayload:
    receipt: ErasureReceipt = described("Its receipt.")


@strawberry.type
class ErasureMutations:
    @strawberry.mutation(description="Delete what a preview showed, for good. For admins, and members who may erase.")
    async def erasure_execute(self, info: Info, input: ErasureExecuteInput) -> ErasureExecutePayload | None:
        order = Order(
            token=input.preview_token,
            leave_out_new_identifiers=input.leave_out_new_identifiers,
            progress_key=input.progress_key,
            confirm=input.confirm,
            include_new_matches=input.include_new_matches,
            request_id=parse_optional_id(PrivacyRequest, input.request_id),
            suppress_single_words=input.suppress_single_words,
        )
        return ErasureExecutePayload(receipt=ErasureReceipt.of(await erase(info.context, order)))
