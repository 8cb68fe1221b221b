"""Small file systems that really fill up.

They are mounted in a namespace of their own, which needs no root where Linux allows user namespaces, and which
vanishes with the test's process. Only commands that are run `through` it see them.
"""

import asyncio
import errno
import os
import shutil
from asyncio.subprocess import PIPE
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import pytest

_IS_ROOT = os.geteuid() == 0
_MOUNT_AND_WAIT = 'while [ "$1" ]; do mount -t tmpfs -o "size=$2m" none "$1" || exit; shift 2; done; echo; exec cat'


class Disks:
    def __init__(self, pid):
        self._root = Path(f"/proc/{pid}/root")
        as_same_user = [] if _IS_ROOT else ["--user", "--preserve-credentials"]
        self.through = ["nsenter", f"--target={pid}", "--mount", *as_same_user]

    def reach(self, path):
        """The name under which this process finds it."""
        return self._root / path.relative_to("/")

    @contextmanager
    def full(self, folder, *, but_for=0):
        """All of that disk is taken, but for so many bytes."""
        ballast = self.reach(folder) / "ballast"
        try:
            with ballast.open("wb", buffering=0) as file:
                with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
                    while True:
                        file.write(bytes(2**20))
                file.truncate(file.tell() - but_for)
            yield
        finally:
            ballast.unlink()


@asynccontextmanager
async def mount_disks(megabytes):
    """By folder."""
    if not (shutil.which("unshare") and shutil.which("nsenter")):
        pytest.skip("A small disk needs Linux's unshare and nsenter.")
    for folder in megabytes:
        folder.mkdir()
    as_same_user = [] if _IS_ROOT else ["--map-current-user", "--keep-caps"]
    sizes = [str(each) for pair in megabytes.items() for each in pair]
    holder = await asyncio.create_subprocess_exec(
        "unshare", "--mount", *as_same_user, "sh", "-c", _MOUNT_AND_WAIT, "sh", *sizes, stdin=PIPE, stdout=PIPE
    )
    try:
        if not await holder.stdout.readline():
            pytest.skip("This machine allows no mount namespace, so there is no small disk.")
        yield Disks(holder.pid)
    finally:
        holder.stdin.close()
        await holder.wait()
