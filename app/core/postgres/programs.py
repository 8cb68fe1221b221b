"""Installing Postgres and pgvector from conda-forge, once for all data folders."""

import os
import sys
from pathlib import Path

from filelock import AsyncFileLock

from app.core.errors import OperatorError

# A data folder only opens under the major version that made it.
MAJOR_VERSION = 18


async def install_programs(cache_dir: Path) -> Path:
    """Return the folder that holds `postgres`, `initdb` and the rest."""
    prefix = cache_dir / f"postgres-{MAJOR_VERSION}"
    complete = prefix / ".complete"
    if not complete.exists():
        umask = os.umask(0o022)  # another user runs these programs when we are root
        try:
            cache_dir.mkdir(parents=True, exist_ok=True)
            async with AsyncFileLock(cache_dir / "postgres.lock"):
                if not complete.exists():
                    await _download(prefix, cache_dir / "packages")
                    complete.touch()
        except Exception as error:
            raise OperatorError(
                f"Could not install Postgres into {prefix}: {error}\n"
                "Check the network and the folder's permissions, and run the command again. To use a Postgres of your "
                "own with pgvector, set FORGETWELL_DATABASE_URL and FORGETWELL_MASTER_KEY."
            ) from None
        finally:
            os.umask(umask)
    return prefix.resolve() / "bin"


async def _download(prefix: Path, packages: Path) -> None:
    import rattler  # only a first start pays for this import

    print(f"Downloading Postgres {MAJOR_VERSION} and pgvector (once)…", file=sys.stderr)
    records = await rattler.solve(
        ["conda-forge"],
        [f"postgresql {MAJOR_VERSION}.*", "pgvector >=0.8"],
        gateway=rattler.Gateway(cache_dir=packages / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=packages, execute_link_scripts=False, show_progress=True)
