"""Builds a Python environment for each peer, since their dependencies conflict with ours and with each other's."""

import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import rattler
from rattler.package_streaming import download_and_extract

ROOT = Path(__file__).parents[2]
ENVIRONMENTS = ROOT / ".venv-peers"
REQUIREMENTS = Path(__file__).with_name("requirements")
# mem0 needs this for its keyword and entity search, and pip cannot install it by name.
SPACY_MODEL = "spacy-model-en_core_web_sm 3.8.*"


async def peer_python(module: str) -> Path:
    environment, own, embedder = ENVIRONMENTS / module, REQUIREMENTS / f"{module}.txt", REQUIREMENTS / "embedder.txt"
    python, installed, wanted = (
        environment / "bin/python",
        environment / own.name,
        own.read_text() + embedder.read_text(),
    )
    if not installed.exists() or installed.read_text() != wanted:
        print(f"Installing {module} into {environment} (once)", file=sys.stderr)
        _uv("venv", "--clear", "--python", sys.executable, environment)
        # The override gives every peer the same embedder, whichever versions it asks for.
        _uv("pip", "install", "--python", python, "-r", own, "-r", embedder, "--overrides", embedder)
        if module == "mem0":
            await _install_spacy_model(environment)
        installed.write_text(wanted)
    return python


def _uv(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True)


async def _install_spacy_model(environment: Path) -> None:
    [[record, *_]] = await rattler.Gateway().query(["conda-forge"], ["noarch"], [SPACY_MODEL], recursive=False)
    packages = sysconfig.get_path("purelib", "venv", {"base": environment})
    with tempfile.TemporaryDirectory() as folder:
        await download_and_extract(rattler.Client(), record.url, Path(folder), record.sha256)
        shutil.copytree(Path(folder, "site-packages"), packages, dirs_exist_ok=True)
