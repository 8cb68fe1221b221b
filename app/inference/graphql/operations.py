import strawberry

from app.core.context import Context
from app.core.graphql import Info, described
from app.inference import service
from app.inference.bindings import Prices
from app.inference.gateway import Gateway
from app.inference.graphql.types import DENY_MEANING, INPUT_PRICE, OUTPUT_PRICE, ZDR_MEANING, InferencePrivacy
from app.inference.jobs import refresh_evidence
from app.inference.models import Capability, Provider

_AFTERWARDS = "The report, after the change."


@strawberry.type
class InferenceQueries:
    @strawberry.field(description="Where model calls go, and whether the policy holds now. For admins.")
    async def inference_privacy(self, info: Info) -> InferencePrivacy | None:
        return await InferencePrivacy.read(info.context)


@strawberry.input(description="What a model's tokens cost.")
class PricesInput:
    input: float = described(INPUT_PRICE)
    output: float = described(f"{OUTPUT_PRICE} 0 for embeddings.")


@strawberry.input(description="A model for one capability. It replaces the earlier binding whole, key included.")
class ProviderBindInput:
    capability: Capability = described("The kind of call.")
    provider: Provider = described("Who runs the model.")
    model: str = described("The provider's name for it. `LOCAL` ignores this, and uses the server's own embedder.")
    api_key: str | None = described(
        "Sent only to this binding's URL, and never readable. Needed unless `baseUrl` is given.", default=None
    )
    base_url: str | None = described(
        "The API root, such as `https://host/v1`. Needed for `OPENAI_COMPATIBLE`; the others have a default.",
        default=None,
    )
    prices: PricesInput | None = described(
        "Counts the cost of calls for which the provider reports none. Only OpenRouter reports one. Under a spending "
        "cap, any other hosted model needs them.",
        default=None,
    )


@strawberry.type(description="A capability was bound.")
class ProviderBindPayload:
    inference_privacy: InferencePrivacy = described(_AFTERWARDS)


@strawberry.input(description="A binding to remove.")
class ProviderUnbindInput:
    capability: Capability = described("The kind of call.")


@strawberry.type(description="A capability no longer has a binding of the organization's own.")
class ProviderUnbindPayload:
    inference_privacy: InferencePrivacy = described(_AFTERWARDS)


@strawberry.input(description="The policy. With both switches off it restricts nothing, and is not `enforced`.")
class InferencePolicySetInput:
    require_verified_zdr: bool = described(f"{ZDR_MEANING} It implies `denyDataCollection`.")
    deny_data_collection: bool = described(DENY_MEANING)


@strawberry.type(description="The policy was set.")
class InferencePolicySetPayload:
    inference_privacy: InferencePrivacy = described(_AFTERWARDS)


@strawberry.type
class InferenceMutations:
    @strawberry.mutation(
        description="Use a model of the organization's choice. A new embedding model re-embeds every memory in the "
        "background. A binding that the policy refuses is stored, and sent nothing. For admins."
    )
    async def provider_bind(self, info: Info, input: ProviderBindInput) -> ProviderBindPayload | None:
        async with info.context.write() as tx:
            await service.bind_provider(
                tx,
                info.context.use(Gateway).platform,
                input.capability,
                provider=input.provider,
                model=input.model,
                api_key=input.api_key,
                base_url=input.base_url,
                prices=Prices(**vars(input.prices)) if input.prices else None,
            )
        return ProviderBindPayload(inference_privacy=await _report_afresh(info.context))

    @strawberry.mutation(description="Delete a binding and its key, and go back to the operator's model. For admins.")
    async def provider_unbind(self, info: Info, input: ProviderUnbindInput) -> ProviderUnbindPayload | None:
        async with info.context.write() as tx:
            await service.unbind_provider(tx, input.capability)
        return ProviderUnbindPayload(inference_privacy=await _report_afresh(info.context))

    @strawberry.mutation(
        description="Restrict every model call, from the next attempt on. Waits for OpenRouter's list when the policy "
        "needs it and none is fresh. For admins."
    )
    async def inference_policy_set(
        self, info: Info, input: InferencePolicySetInput
    ) -> InferencePolicySetPayload | None:
        async with info.context.write() as tx:
            await service.set_policy(
                tx, require_verified_zdr=input.require_verified_zdr, deny_data_collection=input.deny_data_collection
            )
        return InferencePolicySetPayload(inference_privacy=await _report_afresh(info.context))


async def _report_afresh(ctx: Context) -> InferencePrivacy:
    await refresh_evidence(ctx)
    return await InferencePrivacy.read(ctx)
