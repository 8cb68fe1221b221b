"""The one way to a model."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from app.core.context import Context
from app.core.database import Tx
from app.inference.local import LocalEmbedder
from app.settings import Settings


class Embedder(Protocol):
    @property
    def model(self) -> str:
        """Names the vector space. Vectors from two models are never compared."""

    async def embed_query(self, text: str) -> NDArray[np.float32]:
        """A unit vector. Raises `AppError` when the model fails or the policy refuses it."""

    async def embed_documents(self, texts: Sequence[str]) -> Sequence[NDArray[np.float32] | None]:
        """Each text's unit vectors, one row a chunk, or None for a text that the model rejected."""


class Gateway:
    def __init__(self, settings: Settings, local: LocalEmbedder | None) -> None:
        self.local = local

    async def find_embedder(self, ctx: Context, tx: Tx) -> Embedder | None:
        """The organization's embedder, to be called after `tx` has ended."""
        return self.local

    async def close(self) -> None:
        if self.local:
            self.local.close()
