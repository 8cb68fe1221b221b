"""The in-process embedder: a sentence model on ONNX Runtime, off the event loop.

Each window of tokens is a run of its own, on one thread. Padded batches would make a vector depend
on its batch, because int8 activations are scaled per tensor.
"""

import asyncio
import os
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
WINDOW_TOKENS = 126
OVERLAP_TOKENS = 24

Vectors = NDArray[np.float32]


class EmbedderUnavailable(Exception):
    """The model could not be loaded. The message says what to do about it."""


class LocalEmbedder:
    def __init__(self, model: str, folder: Path) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        self.model = model
        tokenizer = Tokenizer.from_file(folder / "tokenizer.json")
        tokenizer.padding = tokenizer.truncation = None
        self._tokenizer = tokenizer.compile()
        self._start, self._end = self._tokenizer.encode("").ids
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(folder / "onnx/model_quantized.onnx", options)
        self._cores = os.cpu_count() or 1
        self._queries = ThreadPoolExecutor(self._cores, "embed-query")
        self._documents = ThreadPoolExecutor(self._cores, "embed-document", _yield_to_other_threads)

    @classmethod
    def load(cls, model: str, cache_dir: Path) -> Self:
        try:
            return cls(model, Path(model) if Path(model).is_dir() else _download(model))
        except Exception as error:
            raise EmbedderUnavailable(
                f"Could not load the embedding model {model!r}: {error}. "
                "Check the name and the connection to Hugging Face, or name a local folder."
            ) from error

    async def embed_query(self, text: str) -> Vectors:
        return await asyncio.get_running_loop().run_in_executor(
            self._queries, lambda: self._embed(self._windows(text[:4000])[0])
        )

    async def embed_documents(self, texts: Sequence[str]) -> list[Vectors]:
        run = asyncio.get_running_loop().run_in_executor
        turns = asyncio.Semaphore(self._cores)

        async def embed(text: str) -> Vectors:
            async with turns:
                return np.stack([await run(self._documents, self._embed, ids) for ids in self._windows(text)])

        return await asyncio.gather(*map(embed, texts))

    def close(self) -> None:
        for pool in (self._queries, self._documents):
            pool.shutdown(cancel_futures=True)

    def _windows(self, text: str) -> list[list[int]]:
        ids = self._tokenizer.encode(text.encode(errors="replace").decode(), add_special_tokens=False).ids
        starts = range(0, max(len(ids) - OVERLAP_TOKENS, 1), WINDOW_TOKENS - OVERLAP_TOKENS)
        return [[self._start, *ids[start : start + WINDOW_TOKENS], self._end] for start in starts]

    def _embed(self, window: list[int]) -> Vectors:
        ids = np.array([window], dtype=np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        pooled: Vectors = self._session.run(None, feed)[0][0].sum(axis=0)
        return pooled / np.linalg.norm(pooled)


def _download(model: str) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download

    hf_hub_download(model, "onnx/model_quantized.onnx")
    return Path(hf_hub_download(model, "tokenizer.json")).parent


def _yield_to_other_threads() -> None:
    if sys.platform == "linux":
        os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 19)
