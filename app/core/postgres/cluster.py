"""Running Postgres on a data folder, for as long as any Forgetwell command needs it.

It listens on a private Unix socket and nowhere else. Each command holds a shared lock on the folder while it works:
the first starts Postgres and the last stops it. The kernel drops a killed command's lock, so the next one simply
adopts the Postgres that was left running.
"""

import asyncio
import fcntl
import hashlib
import os
import pwd
import shutil
import signal
import stat
import subprocess
import sys
import time
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from pathlib import Path

import asyncpg
import psutil
from filelock import AsyncFileLock

from app.core.errors import OperatorError
from app.core.logs import log
from app.core.postgres.programs import install_programs
from app.settings import Settings

OWNER = "forgetwell"
START_SECONDS = 120

_OPTIONS = {
    "listen_addresses": "",
    "max_connections": "200",
    "shared_buffers": "256MB",
    "dynamic_shared_memory_type": "mmap",
    "jit": "off",
    "random_page_cost": "1.1",
    "autovacuum_naptime": "10s",
    # A recycled WAL file would keep deleted bytes.
    "wal_recycle": "off",
    # Statements and error details can quote rows.
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
    "log_checkpoints": "off",
}


def _socket_dir(data_dir: Path) -> Path:
    # Not in the data folder, whose path may be longer than a socket's can be.
    return Path("/tmp") / f"forgetwell-{os.geteuid()}-{hashlib.sha256(os.fsencode(data_dir)).hexdigest()[:16]}"


def embedded_url(data_dir: Path) -> str:
    return f"postgresql://{OWNER}@/postgres?host={_socket_dir(data_dir)}"


def external_url(settings: Settings) -> str | None:
    url = settings.database_url
    return url.get_secret_value() if url else None


class Cluster:
    def __init__(self, data_dir: Path, programs: Path) -> None:
        self._data_dir = data_dir
        self._programs = programs
        self._files = data_dir / "postgres"
        self._log = data_dir / "postgres.log"
        self._child: subprocess.Popen[bytes] | None = None
        # Postgres refuses to run as root.
        self._user = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        self._sockets = _socket_dir(data_dir)
        self.url = embedded_url(data_dir)

    async def ensure_running(self) -> None:
        async with self._changing():
            if self._postmaster() is None:
                self._make_private(self._sockets)
                if not self._files.exists():
                    await self._initialize()
            deadline = time.monotonic() + START_SECONDS
            failed_starts = 0
            while time.monotonic() < deadline and failed_starts < 10:
                if self._postmaster() is None:
                    # After a `kill -9`, the old server's workers take a moment to notice and leave.
                    await asyncio.sleep(0.1 * failed_starts)
                    failed_starts += 1
                    self._start()
                with suppress(OSError, asyncpg.PostgresError):
                    await (await asyncpg.connect(self.url)).close()
                    return
                await asyncio.sleep(0.02)
        raise self._failure("start")

    async def keep_running(self) -> None:
        while True:
            await asyncio.sleep(1)
            if self._postmaster() is None:
                log.warning("Postgres stopped, and is being started again")
                try:
                    await self.ensure_running()
                except OperatorError:
                    log.error("Postgres did not start", see=str(self._log))

    @asynccontextmanager
    async def in_use(self) -> AsyncIterator[None]:
        with (self._data_dir / "users.lock").open("w") as users:
            async with self._changing():
                fcntl.flock(users, fcntl.LOCK_SH)
            try:
                await self.ensure_running()
                yield
            finally:
                async with self._changing():
                    with suppress(BlockingIOError):
                        fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        await self._stop()
                    fcntl.flock(users, fcntl.LOCK_UN)

    def _changing(self) -> AsyncFileLock:
        return AsyncFileLock(self._data_dir / "start.lock")

    def _postmaster(self) -> psutil.Process | None:
        """The live server of this folder. A pid file alone proves nothing: its number may have been reused."""
        if self._child and self._child.poll() is None:  # it may not have written that file yet
            return psutil.Process(self._child.pid)
        with suppress(OSError, ValueError, psutil.Error):
            process = psutil.Process(int((self._files / "postmaster.pid").read_text().partition("\n")[0]))
            if f"unix_socket_directories={self._sockets}" in process.cmdline():
                return process
        return None

    def _make_private(self, folder: Path) -> None:
        uid = self._user.pw_uid if self._user else os.geteuid()
        with suppress(FileExistsError):
            folder.mkdir(mode=0o700)
            os.chown(folder, uid, -1)
        found = folder.lstat()
        if not stat.S_ISDIR(found.st_mode) or found.st_uid != uid or found.st_mode & 0o077:
            raise OperatorError(f"{folder} is not a private folder of Postgres's user. Remove it, and try again.")

    async def _initialize(self) -> None:
        # Made aside and renamed, so that an interrupted first start leaves no half-made cluster.
        fresh = self._files.with_suffix(".new")
        shutil.rmtree(fresh, ignore_errors=True)
        self._make_private(fresh)
        options = ["--auth=trust", "--encoding=UTF8", "--locale=C", f"--username={OWNER}"]
        with self._spawn("initdb", fresh, options) as initdb:
            try:
                await asyncio.to_thread(initdb.wait)
            finally:
                initdb.terminate()  # if we were interrupted
        if initdb.returncode:
            raise self._failure("create its files")
        fresh.rename(self._files)

    def _start(self) -> None:
        if self._user and self._files.stat().st_uid != self._user.pw_uid:  # the folder was copied here by root
            for path in (self._files, *self._files.rglob("*")):
                os.chown(path, self._user.pw_uid, -1, follow_symlinks=False)
        for lock in (self._files / "postmaster.pid", self._sockets / ".s.PGSQL.5432.lock"):
            _disown(lock)
        options = _OPTIONS | {"unix_socket_directories": str(self._sockets)}
        self._child = self._spawn("postgres", self._files, [f for o in options.items() for f in ("-c", "=".join(o))])

    def _spawn(self, program: str, files: Path, options: list[str]) -> subprocess.Popen[bytes]:
        user = self._user
        # An unprivileged user may not be able to walk to the folder, as under /root, but can be put down inside it.
        folder = "/proc/self/cwd" if user and sys.platform == "linux" else files
        with self._log.open("ab") as output:
            try:
                return subprocess.Popen(
                    [self._programs / program, "-D", folder, *options],
                    cwd=files,
                    env={"PATH": os.defpath, "LC_ALL": "C", "TZ": "UTC"},
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,  # Ctrl-C must reach us first
                    user=user and user.pw_uid,
                    group=user and user.pw_gid,
                    extra_groups=[] if user else None,
                )
            except PermissionError:
                raise OperatorError(
                    f"Postgres's user cannot run {self._programs / program}. "
                    "Set FORGETWELL_CACHE_DIR to a folder that every user can read."
                ) from None

    async def _stop(self) -> None:
        if postmaster := self._postmaster():
            postmaster.send_signal(signal.SIGINT)  # Postgres's fast shutdown
            while self._postmaster():
                await asyncio.sleep(0.02)
        with suppress(OSError):
            self._sockets.rmdir()

    def _failure(self, action: str) -> OperatorError:
        tail = "\n".join(self._log.read_text(errors="replace").splitlines()[-5:])
        return OperatorError(f"Postgres could not {action}. The end of {self._log} says:\n{tail}")


def _disown(lock: Path) -> None:
    """Put our own pid in a dead server's lock file, which Postgres then knows to be stale.

    Its old pid may be a zombie's or a stranger's by now. Deleting the file would skip the check for live workers.
    """
    with suppress(FileNotFoundError):
        lock.write_text(f"{os.getpid()}\n" + lock.read_text().partition("\n")[2])


@asynccontextmanager
async def database_url(settings: Settings) -> AsyncIterator[str]:
    """The operator's database, or else the embedded one, kept running inside the block."""
    if url := external_url(settings):
        yield url
        return
    data_dir = settings.data_dir
    try:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        (data_dir / "users.lock").touch()
    except OSError as error:
        raise OperatorError(f"Cannot write to {data_dir} ({error.strerror}). Check FORGETWELL_DATA_DIR.") from None
    cluster = Cluster(data_dir, await install_programs(settings.cache_dir))
    async with cluster.in_use():
        watch = asyncio.create_task(cluster.keep_running())
        try:
            yield cluster.url
        finally:
            watch.cancel()


def existing_database_url(settings: Settings) -> AbstractAsyncContextManager[str]:
    """For a command that must not make an empty database when it is pointed at the wrong folder."""
    if not settings.database_url and not (settings.data_dir / "postgres").exists():
        raise OperatorError(f"There is no Forgetwell in {settings.data_dir}. Check FORGETWELL_DATA_DIR.")
    return database_url(settings)
