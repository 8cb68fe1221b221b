"""No text leaves for a model unless the organization's policy allows that route now.

`judge` is the one decision. The gateway acts on it before each attempt and `inferencePrivacy` reports it, so the
report cannot promise what the gateway does not do.
"""

import re
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from app.core.errors import AppError, ErrorCode
from app.inference.bindings import Binding, Platform
from app.inference.evidence import Evidence, Verified
from app.inference.models import Capability

# Routers, aliases, presets and `:online` choose the model remotely, or hand the text to other parties.
_PLAIN_MODEL = re.compile(r"(?!openrouter/)[\w.-]+(/[\w.-]+)?(:(free|extended|thinking|nitro|floor|exacto))?", re.I)


class EvidenceState(StrEnum):
    VERIFIED = "VERIFIED"
    LOCAL = "LOCAL"
    UNBOUND = "UNBOUND"
    NOT_REQUIRED = "NOT_REQUIRED"
    PROVIDER_UNCONSTRAINABLE = "PROVIDER_UNCONSTRAINABLE"
    MODEL_NO_ZDR_ENDPOINT = "MODEL_NO_ZDR_ENDPOINT"
    EVIDENCE_STALE = "EVIDENCE_STALE"
    NO_EVIDENCE = "NO_EVIDENCE"


_REFUSALS = {
    EvidenceState.PROVIDER_UNCONSTRAINABLE: (
        "its provider cannot be held to the policy. Bind a self-hosted server, or a plainly named model on OpenRouter"
    ),
    EvidenceState.MODEL_NO_ZDR_ENDPOINT: "OpenRouter lists no zero-data-retention endpoint for it. Bind another model",
    EvidenceState.EVIDENCE_STALE: (
        "OpenRouter's list was last confirmed over 6 hours ago. Set the policy again to fetch it now"
    ),
    EvidenceState.NO_EVIDENCE: "OpenRouter's list was never confirmed. Set the policy again to fetch it now",
}


@dataclass(frozen=True, slots=True)
class Policy:
    require_verified_zdr: bool
    deny_data_collection: bool
    updated_at: datetime

    @property
    def restricts(self) -> bool:
        return self.require_verified_zdr or self.deny_data_collection


@dataclass(frozen=True, slots=True)
class Route:
    """Leave to send one attempt, and on what terms."""

    binding: Binding
    denies_collection: bool = False
    verified: Verified | None = None


@dataclass(frozen=True, slots=True)
class Verdict:
    state: EvidenceState
    route: Route | None = None

    @property
    def refused(self) -> bool:
        return self.state in _REFUSALS

    def require_route(self, capability: Capability) -> Route:
        if self.route:
            return self.route
        if self.refused:
            raise AppError(
                ErrorCode.INFERENCE_POLICY_UNSATISFIED,
                f"The inference policy refuses the {capability} model: {_REFUSALS[self.state]}.",
                condition=self.state.lower().replace("_", "-"),
            )
        raise AppError(
            ErrorCode.MODEL_NOT_BOUND, f"No {capability} model is bound. An admin can bind one with `providerBind`."
        )


def needs_evidence(platform: Platform, binding: Binding | None, policy: Policy | None) -> bool:
    return judge(platform, binding, policy, None).state is EvidenceState.NO_EVIDENCE


def judge(platform: Platform, binding: Binding | None, policy: Policy | None, evidence: Evidence | None) -> Verdict:
    if binding is None:
        return Verdict(EvidenceState.UNBOUND)
    if platform.is_local(binding):
        return Verdict(EvidenceState.LOCAL, Route(binding))
    if policy is None or not policy.restricts:
        return Verdict(EvidenceState.NOT_REQUIRED, Route(binding))
    if not platform.is_openrouter(binding):
        return Verdict(EvidenceState.PROVIDER_UNCONSTRAINABLE)
    if policy.require_verified_zdr:
        return _judge_by_evidence(binding, evidence)
    if not _PLAIN_MODEL.fullmatch(binding.model):
        return Verdict(EvidenceState.PROVIDER_UNCONSTRAINABLE)
    return Verdict(EvidenceState.NOT_REQUIRED, Route(binding, denies_collection=True))


def _judge_by_evidence(binding: Binding, evidence: Evidence | None) -> Verdict:
    if evidence is None:
        return Verdict(EvidenceState.NO_EVIDENCE)
    if evidence.stale:
        return Verdict(EvidenceState.EVIDENCE_STALE)
    if _PLAIN_MODEL.fullmatch(binding.model) and (verified := evidence.verify(binding.model)):
        return Verdict(EvidenceState.VERIFIED, Route(binding, denies_collection=True, verified=verified))
    return Verdict(EvidenceState.MODEL_NO_ZDR_ENDPOINT)
