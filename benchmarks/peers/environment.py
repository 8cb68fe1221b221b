"""Builds the peers' Python environment, so that their dependencies never meet ours."""

import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import rattler
from rattler.package_streaming import download_and_extract

ROOT = Path(__file__).parents[2]
ENVIRONMENT = ROOT / ".venv-peers"
REQUIREMENTS = Path(__file__).with_name("requirements.txt")
# mem0 needs this for its keyword and entity search, and pip cannot install it by name.
SPACY_MODEL = "spacy-model-en_core_web_sm 3.8.*"


async def peers_python() -> Path:
    python, installed = ENVIRONMENT / "bin/python", ENVIRONMENT / REQUIREMENTS.name
    if not installed.exists() or installed.read_bytes() != REQUIREMENTS.read_bytes():
        print(f"Installing the peers into {ENVIRONMENT} (once)", file=sys.stderr)
        _uv("venv", "--clear", "--python", sys.executable, ENVIRONMENT)
        _uv("pip", "install", "--compile-bytecode", "--python", python, "--requirements", REQUIREMENTS)
        await _install_spacy_model()
        shutil.copyfile(REQUIREMENTS, installed)
    return python


def _uv(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True)


async def _install_spacy_model() -> None:
    [[record, *_]] = await rattler.Gateway().query(["conda-forge"], ["noarch"], [SPACY_MODEL], recursive=False)
    packages = sysconfig.get_path("purelib", "venv", {"base": ENVIRONMENT})
    with tempfile.TemporaryDirectory() as folder:
        await download_and_extract(rattler.Client(), record.url, Path(folder), record.sha256)
        shutil.copytree(Path(folder, "site-packages"), packages, dirs_exist_ok=True)
