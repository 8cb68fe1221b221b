"""Installs what the tests of pages and of GraphQL clients lack: Node, the packages of `package.json`, and Chromium."""

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path

import rattler

ROOT = Path(__file__).parents[1]
OWN_NODE = Path(sys.prefix, "node")
OLDEST_NODE = 24
SHELL = "chromium-headless-shell"


def has_node():
    if not (shutil.which("node") and shutil.which("npm")):
        return False
    return int(subprocess.check_output(["node", "--print", "parseInt(process.versions.node)"])) >= OLDEST_NODE


async def install_node():
    """Into the virtual environment, where the tests look first, unless the machine has one that is new enough."""
    os.environ["PATH"] = f"{OWN_NODE / 'bin'}{os.pathsep}{os.environ['PATH']}"
    if not has_node():
        wanted = [f"nodejs {OLDEST_NODE}.*"]
        records = await rattler.solve(["conda-forge"], wanted, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, OWN_NODE, execute_link_scripts=False, show_progress=False)


def install_packages():
    stamp = ROOT / "node_modules" / ".installed"
    if stamp.exists() and stamp.stat().st_mtime > (ROOT / "package.json").stat().st_mtime:
        return
    options = ["--include=dev", "--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund"]
    subprocess.run(["npm", "install", *options], cwd=ROOT, check=True)
    stamp.touch()


def install_chromium():
    """Debian's headless shell is quicker than the whole browser, which serves too."""
    if not shutil.which(SHELL) and os.geteuid() == 0 and shutil.which("apt-get"):
        subprocess.run(["apt-get", "update", "-qq"])
        subprocess.run(["apt-get", "install", "-qq", SHELL], env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"})
    if shutil.which(SHELL) or shutil.which("chromium"):
        return
    if subprocess.call([sys.executable, "-m", "playwright", "install", "chromium"]):
        sys.exit("The browser tests need Chromium. Install it so that `chromium` is on PATH, and try again.")


if __name__ == "__main__":
    asyncio.run(install_node())
    install_packages()
    install_chromium()
