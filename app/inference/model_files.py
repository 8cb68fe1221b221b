"""Finds an embedding model, downloading and compiling it the first time."""

import hashlib
import os
import shutil
import tempfile
from pathlib import Path

from filelock import FileLock

GRAPH = "model.onnx"
TOKENIZER = "tokenizer.json"
# Raise this when the compiled form changes.
FORMAT = 2


def folder_for(model: str, cache_dir: Path) -> Path:
    local = Path(model).expanduser()
    identity = _fingerprint(local) if local.is_dir() else model
    return cache_dir / f"{local.name}-{hashlib.sha256(f'{FORMAT} {identity}'.encode()).hexdigest()[:12]}"


def compiled_folder(model: str, cache_dir: Path) -> Path:
    """The folder that holds GRAPH and TOKENIZER. Once it exists, the model's name keeps meaning these weights."""
    local, folder = Path(model).expanduser(), folder_for(model, cache_dir)
    if not folder.exists():
        cache_dir.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                _compile(local if local.is_dir() else _download(model), folder)
    return folder


def _fingerprint(folder: Path) -> str:
    """Changes when the folder's weights are replaced."""
    weights = sorted([*folder.glob("*.safetensors"), *folder.glob("onnx/*.onnx")])
    return repr([(path.resolve(), path.stat().st_size, path.stat().st_mtime_ns) for path in weights])


def _download(model: str) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import snapshot_download  # slow to import, and needed once

    def fetch(*files: str) -> Path:
        return Path(snapshot_download(model, allow_patterns=list(files)))

    folder = fetch("config.json", TOKENIZER, "1_Pooling/config.json", "model.safetensors")
    return folder if (folder / "model.safetensors").exists() else fetch("onnx/model.onnx")


def _compile(source: Path, folder: Path) -> None:
    from app.inference.bert import compile_model  # likewise

    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, "draft")
        draft.mkdir()
        shutil.copyfile(source / TOKENIZER, draft / TOKENIZER)
        compile_model(source, draft / GRAPH)
        draft.rename(folder)
