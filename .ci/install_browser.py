"""Installs what the browser tests lack: the packages of `package.json`, and Chromium."""

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path

import rattler

ROOT = Path(__file__).parents[1]


async def install_node():
    """For a machine that has none. Returns the folder of its programs."""
    prefix = Path(sys.prefix, "node")
    records = await rattler.solve(["conda-forge"], ["nodejs >=20"], virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, execute_link_scripts=False)
    return prefix / "bin"


def install_packages():
    stamp = ROOT / "node_modules" / ".installed"
    if stamp.exists() and stamp.stat().st_mtime > (ROOT / "package.json").stat().st_mtime:
        return
    if not shutil.which("npm"):
        os.environ["PATH"] = f"{asyncio.run(install_node())}{os.pathsep}{os.environ['PATH']}"
    options = ["--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund"]
    subprocess.run(["npm", "install", *options], cwd=ROOT, check=True)
    stamp.touch()


def install_chromium():
    if not shutil.which("chromium") and os.geteuid() == 0 and shutil.which("apt-get"):
        subprocess.run(["apt-get", "update", "-qq"])
        subprocess.run(
            ["apt-get", "install", "-qq", "chromium"], env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        )
    if not shutil.which("chromium") and subprocess.call([sys.executable, "-m", "playwright", "install", "chromium"]):
        sys.exit("The browser tests need Chromium. Install it so that `chromium` is on PATH, and try again.")


if __name__ == "__main__":
    install_packages()
    install_chromium()
