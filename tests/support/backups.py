"""An installation that a test can stop, restore and start again."""

from dataclasses import dataclass, replace
from pathlib import Path

from app.core.postgres.archive import write_backup
from app.privacy.backups.restore import restored
from tests.support.server import Org, create_database, run_server, settings_for


@dataclass(frozen=True)
class Site:
    """Its database's owner is no superuser."""

    url: str
    ledger: Path | str
    file: Path

    @classmethod
    def at(cls, url, folder):
        return cls(url, folder / "ledger.jsonl", folder / "backup")

    @classmethod
    async def create(cls, postgres, folder):
        """On an empty database, with an owner of its own."""
        return cls.at(await create_database(postgres), folder)

    async def moved(self, postgres):
        """An empty database of another owner, with the same ledger."""
        return replace(self, url=await create_database(postgres))

    def serving(self, **options):
        return run_server(self.url, **{"ledger_url": str(self.ledger), **options})

    async def back_up(self):
        await write_backup(self.url, self.file)

    async def restore(self, *, without_ledger=False, **options):
        """Leaves the replay to the next start."""
        settings = settings_for(self.url, **{"ledger_url": str(self.ledger), **options})
        async with restored(settings, self.file, without_ledger=without_ledger):
            pass


def on(server, org):
    """The same organization and keys, at another server."""
    return Org(org.id, server.client(org.admin.key), server.client(org.client.key))
