from dataclasses import dataclass
from typing import Any, Self
from uuid import UUID


@dataclass(frozen=True, kw_only=True)
class Origin:
    """Whom something was done for, by our own ids."""

    client_id: UUID | None = None
    end_user_id: UUID | None = None
    agent_id: UUID | None = None
    conversation_id: UUID | None = None
    run_id: UUID | None = None

    @classmethod
    def of(cls, row: object, **given: UUID | None) -> Self:
        """From whichever of these columns a row has."""
        found: dict[str, Any] = {name: getattr(row, name, None) for name in cls.__dataclass_fields__}
        return cls(**found | given)
