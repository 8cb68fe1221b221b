"""The peers bring no embedder. They get Forgetwell's default model as it is published, in float32."""

import shelve
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer, Truncation

MODEL = "Xenova/all-MiniLM-L6-v2"
DIMENSIONS = 384


class Embedder:
    def __init__(self, saved_vectors: Path, threads: int) -> None:
        self.seconds = 0.0  # spent embedding, in all
        self._saved_vectors = saved_vectors
        self._known: dict[str, list[float]] = {}
        self._tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"), options)

    # These two are the interface that mem0 expects.
    def embed(self, text: str, memory_action: str | None = None) -> list[float]:
        return self._known.get(text) or self._run(text)

    def embed_batch(self, texts: Sequence[str], memory_action: str | None = None) -> list[list[float]]:
        return [self.embed(text) for text in texts]

    @contextmanager
    def knowing(self, texts: Sequence[str]) -> Iterator[None]:
        """Inside the block, these texts get the vectors that an earlier run saved. For untimed set-up only."""
        with shelve.open(self._saved_vectors) as saved:
            saved.update({text: self._run(text) for text in texts if text not in saved})
            self._known = {text: saved[text] for text in texts}
        try:
            yield
        finally:
            self._known = {}

    def _run(self, text: str) -> list[float]:
        start = perf_counter()
        ids = np.array([self._tokenizer.encode(text, padding=None, truncation=Truncation(max_length=256)).ids])
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        total = self._session.run(None, inputs)[0].sum(axis=(0, 1))
        vector = (total / np.linalg.norm(total)).tolist()
        self.seconds += perf_counter() - start
        return vector
