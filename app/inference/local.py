"""The in-process embedder: an int8 sentence model on ONNX Runtime, off the event loop.

Each window of tokens is a run of its own. In a padded batch a vector would depend on its neighbours,
because int8 activations share one scale.
"""

import asyncio
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from copy import copy
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, Self, TypeVar
from uuid import UUID

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from app.core.fairness.pacing import give_way_in_thread
from app.core.fairness.turns import Turns
from app.inference.fillers import Fillers
from app.inference.model_files import GRAPH, TOKENIZER, compiled_folder
from app.settings import DEFAULT_EMBEDDER

# With its two markers a window has 128 tokens, the length that sentence models are trained on.
WINDOW_TOKENS = 126
# A short sentence on a boundary is whole in one of the two windows.
OVERLAP_TOKENS = 24
# More than a window can hold, so the rest of a long query need not be tokenized.
QUERY_CHARACTERS = 4_000
# No lower, because a thread that waits for a core may hold the GIL, and then the event loop waits with it.
DOCUMENT_NICENESS = 5

Vectors = NDArray[np.float32]
Window = list[int]
Item = TypeVar("Item")
Result = TypeVar("Result")


class EmbedderUnavailable(Exception):
    """The model could not be loaded. The message says what to do about it."""


class LocalEmbedder:
    """Queries and documents have threads of their own, and the documents' threads have a lower priority."""

    def __init__(self, model: str, folder: Path) -> None:
        self.model = model
        tokenizer = Tokenizer.from_file(folder / TOKENIZER)
        tokenizer.padding = tokenizer.truncation = None
        self._tokenizer = tokenizer.compile()
        self._start, self._end = self._tokenizer.encode("").ids
        self._cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        self._session = _open_session(folder / GRAPH, threads=1)
        self._wide_session = _open_session(folder / GRAPH, threads=2) if self._cores > 1 else self._session
        # Only for the model on which it was measured.
        self._fillers = Fillers(self._tokenizer) if model == DEFAULT_EMBEDDER else None
        self._queries = ThreadPoolExecutor(self._cores, "embed-query")
        self._documents = ThreadPoolExecutor(self._cores, "embed-document", _lower_thread_priority)
        # Enough places that no thread idles while the event loop is busy. Under load, questions come in waves.
        self._turns = {self._queries: Turns(8 * self._cores), self._documents: Turns(2 * self._cores)}
        self._org_id: UUID | None = None

    @classmethod
    def load(cls, model: str, cache_dir: Path) -> Self:
        """Blocks. `model` is a Hugging Face repository or a folder; only its first load uses the network."""
        try:
            return cls(model, compiled_folder(model, cache_dir))
        except Exception as error:  # the hub, the tokenizer and the runtime share no narrower type
            raise EmbedderUnavailable(
                f"Could not load the embedding model {model!r}. Name a BERT sentence model that this machine can "
                "download from Hugging Face, or a folder with its config.json, tokenizer.json and either "
                f"model.safetensors or onnx/model.onnx. {cache_dir} must be writable, and is safe to delete. "
                f"The cause: {error}"
            ) from error

    def for_organization(self, org_id: UUID) -> Self:
        """The same embedder, waiting for its threads in that organization's line."""
        theirs = copy(self)
        theirs._org_id = org_id
        return theirs

    def working_for(self, origin: object) -> Self:
        """It calls no provider, so it has no usage, and no transmissions to record."""
        return self

    async def embed_query(self, text: str, *, asker_id: object = None) -> Vectors:
        """A unit vector for the text's first window. A second core makes it sooner, if nothing else needs that."""
        session = self._session if any(turns.in_use for turns in self._turns.values()) else self._wide_session
        return await self._run(self._queries, partial(self._embed, session), self._windows(text[:QUERY_CHARACTERS])[0])

    async def embed_documents(self, texts: Sequence[str], *, record_ids: object = ()) -> list[Vectors]:
        """For each text, one unit row per window."""
        windows = await self._in_turns(self._windows, texts)
        rows = iter(await self._in_turns(partial(self._embed, self._session), [*chain(*windows)]))
        return [np.stack([*islice(rows, len(of_text))]) for of_text in windows]

    def close(self) -> None:
        for pool in (self._queries, self._documents):
            pool.shutdown(cancel_futures=True)

    async def _run(self, threads: ThreadPoolExecutor, work: Callable[[Item], Result], item: Item) -> Result:
        async with self._turns[threads].taken(self._org_id):
            return await asyncio.get_running_loop().run_in_executor(threads, work, item)

    async def _in_turns(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Maps on the document threads, queueing a few items at a time so that callers take turns."""
        remaining = enumerate(items)
        results: dict[int, Result] = {}

        context = copy_context()

        def politely(item: Item) -> Result:
            context.copy().run(give_way_in_thread)
            return work(item)

        async def feed() -> None:
            for position, item in remaining:
                results[position] = await self._run(self._documents, politely, item)

        await asyncio.gather(*(feed() for _ in range(min(2 * self._cores, len(items)))))
        return [results[position] for position in range(len(items))]

    def _windows(self, text: str) -> list[Window]:
        encodable = text.encode(errors="replace").decode()  # the tokenizer refuses lone surrogates
        ids = self._tokenizer.encode(encodable, add_special_tokens=False).ids
        starts = range(0, max(len(ids) - OVERLAP_TOKENS, 1), WINDOW_TOKENS - OVERLAP_TOKENS)
        return [[self._start, *ids[at : at + WINDOW_TOKENS], self._end] for at in starts]

    def _embed(self, session: Any, window: Window) -> Vectors:
        positions = np.array([self._fillers.positions_to_keep(window) if self._fillers else range(len(window))])
        vector: Vectors = session.run(None, {"ids": np.take(window, positions), "positions": positions})[0]
        return vector


def _open_session(graph: Path, *, threads: int) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read when the runtime is imported
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or a second thread spins on after each run
    # The graph is fused already, and the runtime's further fusions make it a seventh slower.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _lower_thread_priority() -> None:
    """Only Linux schedules by thread, and a sandbox may refuse."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.nice(DOCUMENT_NICENESS)
