from datetime import datetime

import strawberry

from app.core.graphql import Info, described
from app.tenancy import tokens


@strawberry.input(description="A token to mint.")
class EndUserTokenCreateInput:
    end_user_ref: str = described("The user whom it acts as. They come to exist, if they are new.")
    expires_in_seconds: int | None = described(
        "How long it works: 15 minutes by default, and an hour at most unless the operator has changed that.",
        default=None,
    )


@strawberry.type(description="A new end-user token.")
class EndUserTokenCreatePayload:
    token: str = described("For `Authorization: Bearer`. Shown once.")
    expires_at: datetime = described("When it stops working.")


@strawberry.type
class TokenMutations:
    @strawberry.mutation(
        description="Mint a short-lived credential for one end user's browser. It is void once this key is revoked "
        "or that user is erased. For clients' keys."
    )
    async def end_user_token_create(
        self, info: Info, input: EndUserTokenCreateInput
    ) -> EndUserTokenCreatePayload | None:
        usual = min(tokens.USUAL_SECONDS, info.context.settings.max_token_seconds)
        seconds = usual if input.expires_in_seconds is None else input.expires_in_seconds
        async with info.context.write() as tx:
            row, token = await tokens.create_token(tx, input.end_user_ref, seconds)
        return EndUserTokenCreatePayload(token=token, expires_at=row.expires_at)
