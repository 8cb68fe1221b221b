from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated

import strawberry

from app.core.graphql import Info, about, described, publish_enum
from app.privacy.search.progress import ErasurePhase, find_progress, follow_progress

publish_enum(
    ErasurePhase,
    "Where a preview or an erasure stands.",
    WAITING="Other searches are ahead of it, or it is looking up the person's aliases.",
    SEARCHING="It is reading the organization's content, or finishing with what it found.",
    DONE="It has ended, and its own request has the answer.",
    FAILED="It ended with an error, or its server has been silent for 30 seconds.",
)

PROGRESS_KEY = "Any text that you have not used before, under which `erasureProgress` will report on this call."
ProgressKey = Annotated[str | None, about(PROGRESS_KEY)]
Key = Annotated[str, about("The `progressKey` that was given to `erasurePreview` or `erasureExecute`.")]


@strawberry.type(description="How far a search by name has come.")
class ErasureProgress:
    phase: ErasurePhase = described("Where it stands.")
    rows_read: int = described("Rows opened and searched so far.")
    rows_expected: int = described("An estimate of the rows to read in all, and never less than `rowsRead`.")


@strawberry.type
class ProgressQueries:
    @strawberry.field(
        description="A search's progress, from any server. Null before it starts, and from an hour after it ends. "
        "For admins, and members who may erase."
    )
    async def erasure_progress(self, info: Info, key: Key) -> ErasureProgress | None:
        progress = await find_progress(info.context, key)
        return ErasureProgress(**vars(progress)) if progress else None


@strawberry.type
class ProgressSubscriptions:
    @strawberry.subscription(
        description="A search's progress as it changes, until it ends. `NOT_FOUND` if none starts within 30 seconds."
    )
    async def erasure_progress_updates(self, info: Info, key: Key) -> AsyncGenerator[ErasureProgress, None]:
        async with aclosing(follow_progress(info.context, key)) as updates:
            async for progress in updates:
                yield ErasureProgress(**vars(progress))
