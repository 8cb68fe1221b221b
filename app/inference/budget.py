"""Holding model calls to the spending cap. Under a cap, a model whose cost could not be counted is not called."""

from app.audit.spending import read_month
from app.core.database import Tx
from app.core.errors import AppError, ErrorCode, invalid
from app.inference.bindings import Binding, CredentialScope, Platform
from app.inference.models import Capability
from app.inference.routing import read_setup
from app.settings import PREFIX


async def require_budget(tx: Tx, platform: Platform, capability: Capability, binding: Binding) -> None:
    month = await read_month(tx)
    if month.cap_reached:
        problem = (
            "The organization has reached its monthly spending cap, so no model is called until next month (UTC). "
            "An admin can raise the cap with `spendingCapSet`."
        )
    elif month.cap is not None and not platform.knows_cost(binding):
        problem = f"{_unpriced(capability, binding)} They do not cover another model that an agent names."
    else:
        return
    raise AppError(ErrorCode.LIMIT_EXCEEDED, problem, limit="monthlyCap")


async def require_countable(tx: Tx, platform: Platform, *capabilities: Capability) -> None:
    """After a change to the cap or to a binding, so that the admin hears of it before a user does."""
    if (await read_month(tx)).cap:  # a cap of 0 needs no counting
        for capability in capabilities:
            binding, _ = await read_setup(tx, platform, capability)
            if binding and not platform.knows_cost(binding):
                raise invalid(_unpriced(capability, binding))


def _unpriced(capability: Capability, binding: Binding) -> str:
    is_own = binding.scope is CredentialScope.ORG
    remedy = "Give `providerBind` its `prices`" if is_own else f"Ask the operator to set {PREFIX}{capability}_PRICES"
    return f"A spending cap cannot count the {capability} model, whose provider reports no cost. {remedy}."
