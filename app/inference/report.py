"""What `inferencePrivacy` shows: the verdicts that the gateway would reach now."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from sqlalchemy import select

from app.core.database import Tx
from app.inference.bindings import Binding, Platform
from app.inference.evidence import Evidence
from app.inference.models import Capability, RouteAttribution
from app.inference.policy import EvidenceState, Policy, Verdict, judge, needs_evidence
from app.inference.routing import find_evidence, read_setup


class Retention(StrEnum):
    ZDR_VERIFIED = "ZDR_VERIFIED"
    LOCAL = "LOCAL"
    NOT_ENFORCED = "NOT_ENFORCED"


class TrainingUse(StrEnum):
    VERIFIED_NONE = "VERIFIED_NONE"
    NOT_ENFORCED = "NOT_ENFORCED"


_RETENTION = {EvidenceState.VERIFIED: Retention.ZDR_VERIFIED, EvidenceState.LOCAL: Retention.LOCAL}


@dataclass(frozen=True)
class Status:
    capability: Capability
    binding: Binding | None
    verdict: Verdict
    evidence_observed_at: datetime | None

    @property
    def retention(self) -> Retention:
        return _RETENTION.get(self.verdict.state, Retention.NOT_ENFORCED)

    @property
    def training_use(self) -> TrainingUse:
        """Denying data collection is only a request to OpenRouter, so by itself it verifies nothing."""
        return TrainingUse.NOT_ENFORCED if self.retention is Retention.NOT_ENFORCED else TrainingUse.VERIFIED_NONE


@dataclass(frozen=True)
class Report:
    policy: Policy | None
    evidence: Evidence | None
    statuses: list[Status]
    attribution: RouteAttribution

    @property
    def enforced(self) -> bool:
        return bool(self.policy and self.policy.restricts) and not any(each.verdict.refused for each in self.statuses)


async def build_report(tx: Tx, platform: Platform) -> Report:
    tx.caller.require_admin()
    evidence = await find_evidence(tx, platform)
    statuses = []
    for capability in Capability:
        binding, policy = await read_setup(tx, platform, capability)
        observed_at = evidence.observed_at if evidence and needs_evidence(platform, binding, policy) else None
        statuses.append(Status(capability, binding, judge(platform, binding, policy, evidence), observed_at))
    return Report(policy, evidence, statuses, await tx.scalar(select(RouteAttribution)) or RouteAttribution())
