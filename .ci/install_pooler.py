"""Unpacks the system's PgBouncer package into the virtual environment, unless the machine has the program.

Installing the package would need root, and would start a service.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

FILES = Path(sys.prefix, "pgbouncer")
LAUNCHER = Path(sys.prefix, "bin", "pgbouncer")


def download(folder):
    plan = subprocess.check_output(["apt-get", "install", "--simulate", "pgbouncer"], text=True)
    libraries = re.findall(r"^Inst (lib\S+)", plan, re.MULTILINE)
    subprocess.run(["apt-get", "download", "-qq", "pgbouncer", *libraries], cwd=folder, check=True)


def unpack():
    if os.geteuid() == 0:
        subprocess.run(["apt-get", "update", "-qq"])
    with TemporaryDirectory() as folder:
        download(folder)
        for package in Path(folder).glob("*.deb"):
            subprocess.run(["dpkg", "--extract", package, FILES], check=True)
    libraries = shlex.quote(":".join(map(str, FILES.glob("usr/lib/*-linux-*"))))
    program = shlex.quote(str(FILES / "usr" / "sbin" / "pgbouncer"))
    LAUNCHER.write_text(f'#!/bin/sh\nLD_LIBRARY_PATH={libraries} exec {program} "$@"\n')
    LAUNCHER.chmod(0o755)


if __name__ == "__main__" and not shutil.which("pgbouncer", path=f"{LAUNCHER.parent}:{os.environ['PATH']}:/usr/sbin"):
    try:
        unpack()
    except (OSError, subprocess.CalledProcessError):
        sys.exit("The tests of several servers need PgBouncer. Install it so that `pgbouncer` is on PATH.")
