import asyncio
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from uuid import uuid4

import numpy as np
import pytest
import safetensors.numpy
from huggingface_hub import snapshot_download
from tokenizers import Tokenizer

from app.inference import bert
from app.inference.local import EmbedderUnavailable, LocalEmbedder
from app.settings import DEFAULT_EMBEDDER

FILLER = "The committee reviewed the quarterly budget and postponed its decision on the new warehouse. "
LONGEST_TEXT = (FILLER * 3_000)[:200_000]


@pytest.fixture(scope="module")
def cache_dir(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return tmp_path_factory.mktemp("models")


@pytest.fixture(scope="module")
def embedder(cache_dir: Path) -> Iterator[LocalEmbedder]:
    embedder = LocalEmbedder.load(DEFAULT_EMBEDDER, cache_dir)
    yield embedder
    embedder.close()


@pytest.fixture(scope="module")
def published() -> Path:
    return Path(
        snapshot_download(DEFAULT_EMBEDDER, allow_patterns=["config.json", "tokenizer.json", "onnx/model.onnx"])
    )


@pytest.fixture(scope="module")
def whole(published: Path, cache_dir: Path) -> Iterator[LocalEmbedder]:
    """The same weights under another name, which read every token."""
    embedder = LocalEmbedder.load(str(published), cache_dir)
    yield embedder
    embedder.close()


@pytest.fixture
def folder(published: Path, tmp_path: Path) -> Path:
    """The default model as sentence-transformers would lay it out."""
    for name in ("config.json", "tokenizer.json"):
        (tmp_path / name).write_bytes((published / name).read_bytes())
    weights = {name: np.ascontiguousarray(value) for name, value in bert._read_weights(published).items()}
    safetensors.numpy.save_file(weights, tmp_path / "model.safetensors")
    return tmp_path


@pytest.mark.parametrize("text", ["Where does she live?", "I adopted a greyhound called Biscuit in May.", FILLER * 5])
async def test_vectors_match_the_float_model(whole: LocalEmbedder, published: Path, text: str) -> None:
    import onnxruntime  # only after the embedder has switched its telemetry off

    ids = np.array([Tokenizer.from_file(published / "tokenizer.json").compile().encode(text, padding=None).ids])
    feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    expected = onnxruntime.InferenceSession(published / "onnx/model.onnx").run(None, feed)[0][0].mean(axis=0)

    assert await whole.embed_query(text) @ expected / np.linalg.norm(expected) > 0.98


@pytest.mark.parametrize("text", ["", " \n", "\0", "\ud800", "[SEP]", "🦕" * 300, "東京" * 200, "x" * 200_000], ids=len)
async def test_odd_text_gives_unit_vectors(embedder: LocalEmbedder, text: str) -> None:
    vectors = np.vstack([await embedder.embed_query(text), *await embedder.embed_documents([text])])

    assert vectors.dtype == np.float32
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)


async def test_no_texts_give_no_vectors(embedder: LocalEmbedder) -> None:
    assert await embedder.embed_documents([]) == []


async def test_a_vector_does_not_depend_on_its_batch(embedder: LocalEmbedder) -> None:
    texts = ["Prefers night trains.", FILLER * 20, "", "Allergic to shellfish."]

    together = await embedder.embed_documents(texts)

    for text, rows in zip(texts, together, strict=True):
        assert np.array_equal(rows, (await embedder.embed_documents([text]))[0])
        assert np.array_equal(rows[0], await embedder.embed_query(text))


async def test_a_detail_at_the_end_of_a_long_text_is_findable(embedder: LocalEmbedder) -> None:
    [rows] = await embedder.embed_documents([FILLER * 100 + "The spare key is under the blue flowerpot."])

    similarities = rows @ await embedder.embed_query("Where is the spare key hidden?")

    assert similarities[-2:].max() > similarities[:-2].max() + 0.15


@pytest.mark.parametrize("backlog", [[FILLER] * 1_000, [LONGEST_TEXT]], ids=["many", "long"])
async def test_nobody_waits_for_another_callers_backlog(embedder: LocalEmbedder, backlog: list[str]) -> None:
    bulk = asyncio.create_task(embedder.embed_documents(backlog))
    await asyncio.sleep(0.2)

    await embedder.embed_query("Anything new?")
    await embedder.embed_documents(["One short note."])

    assert bulk.cancel(), "the backlog had already finished"


async def test_a_question_does_not_wait_behind_another_organizations_flood(embedder: LocalEmbedder) -> None:
    flooding, quiet = embedder.for_organization(uuid4()), embedder.for_organization(uuid4())
    flood = [asyncio.create_task(flooding.embed_query(FILLER)) for _ in range(2_000)]
    await asyncio.sleep(0)

    await quiet.embed_query("Anything new?")

    assert sum(task.cancel() for task in flood) > len(flood) / 2


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux schedules by thread")
async def test_only_document_threads_have_a_low_priority(embedder: LocalEmbedder) -> None:
    await embedder.embed_documents(["A note."])
    await embedder.embed_query("A question?")

    for thread in threading.enumerate():
        lowered = os.getpriority(os.PRIO_PROCESS, thread.native_id) > os.nice(0)
        assert lowered == thread.name.startswith("embed-document")
        assert os.sched_getscheduler(thread.native_id) != os.SCHED_IDLE, "it would starve on a busy host"


def test_a_warm_load_needs_neither_the_hub_nor_the_compiler(embedder: LocalEmbedder, cache_dir: Path) -> None:
    script = f"""
import pathlib, sys
from app.inference.local import LocalEmbedder
LocalEmbedder.load({embedder.model!r}, pathlib.Path({str(cache_dir)!r}))
assert not {{"huggingface_hub", "onnx"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


async def test_a_folder_of_safetensors_is_a_model(whole: LocalEmbedder, folder: Path, cache_dir: Path) -> None:
    from_folder = LocalEmbedder.load(str(folder), cache_dir)

    assert np.array_equal(await from_folder.embed_query(FILLER), await whole.embed_query(FILLER))


async def test_a_model_chooses_its_pooling(embedder: LocalEmbedder, folder: Path, cache_dir: Path) -> None:
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true}')

    vector = await LocalEmbedder.load(str(folder), cache_dir).embed_query(FILLER)

    assert 0.2 < vector @ await embedder.embed_query(FILLER) < 0.9


def test_an_unusable_model_is_explained_and_leaves_nothing_behind(folder: Path) -> None:
    (folder / "config.json").write_text('{"model_type": "mpnet"}')

    with pytest.raises(EmbedderUnavailable, match="mpnet"):
        LocalEmbedder.load(str(folder), folder / "cache")

    assert not any(path.is_dir() for path in (folder / "cache").iterdir())


async def test_fillers_are_left_out_but_not_from_inside_a_word(embedder: LocalEmbedder, whole: LocalEmbedder) -> None:
    embed = embedder.embed_query

    assert np.array_equal(await embed("She's in the garden."), await embed("She'd at a garden!"))
    assert await embed(FILLER) @ await whole.embed_query(FILLER) > 0.85
    for text in ("vitamin D", "Askholt theremin", "to be or to be"):
        assert np.array_equal(await embed(text), await whole.embed_query(text))
