"""The operator's master key, and the older ones that a database or a backup may still be wrapped by."""

import os
import secrets
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from cryptography.exceptions import InvalidTag

from app.core.disk import sync_folder
from app.core.errors import OperatorError
from app.core.keys.ciphers import KEY_BYTES, Cipher, derive_key
from app.settings import Settings

MIN_CHARACTERS = 32
KEY_FILE = "master.key"
OLD_KEYS_FILE = "old-master.keys"
HOW_TO_MAKE_ONE = "Make one with `openssl rand -base64 32`, and keep a copy: without it the data cannot be read."


class WrongMasterKey(OperatorError):
    def __init__(self, sealed: str = "the database") -> None:
        super().__init__(
            f"This master key is not the one that sealed {sealed}. Set FORGETWELL_MASTER_KEY to that one, or put that "
            f"{KEY_FILE} in the data folder. If it was an older key, add it to FORGETWELL_OLD_MASTER_KEYS."
        )


class MasterKey(Cipher):
    def __init__(self, text: str) -> None:
        super().__init__(derive_key(text.encode(), "master"))
        self._secret = text.encode()

    def derive(self, purpose: str) -> bytes:
        return derive_key(self._secret, purpose)


class MasterKeys:
    def __init__(self, settings: Settings, *, may_create: bool = False) -> None:
        self._settings = settings
        self.file = None if settings.master_key or settings.database_url else settings.data_dir / KEY_FILE
        """None if the key is a setting."""
        if may_create and self.file and not self.file.exists():
            _write(self.file, secrets.token_urlsafe(KEY_BYTES), replace=False)
        self._read()

    @property
    def newest(self) -> MasterKey:
        return self._keys[0]

    def holder_of(self, wrapped: bytes, place: bytes) -> MasterKey:
        """The key that opens it. If none does, another process may have just replaced the file."""
        if found := self._find(wrapped, place):
            return found
        self._read()
        if found := self._find(wrapped, place):
            return found
        raise WrongMasterKey

    def open(self, wrapped: bytes, place: bytes) -> bytes:
        return self.holder_of(wrapped, place).open(wrapped, place)

    def replace_file(self) -> None:
        """The present key joins the old ones first, so that the folder is never without it."""
        assert self.file
        old_file = self.file.with_name(OLD_KEYS_FILE)
        _write(old_file, "\n".join(dict.fromkeys([*_lines_of(old_file), *_lines_of(self.file)])))
        _write(self.file, secrets.token_urlsafe(KEY_BYTES))
        self._read()

    def _find(self, wrapped: bytes, place: bytes) -> MasterKey | None:
        for key in self._keys:
            with suppress(InvalidTag):
                key.open(wrapped, place)
                return key
        return None

    def _read(self) -> None:
        newest, given = self._read_newest(), self._settings.old_master_keys
        listed = given.get_secret_value() if given else ""
        old = [listed, *listed.split(",")]  # the whole too, since a key may have a comma in it
        old += _lines_of(self.file.with_name(OLD_KEYS_FILE)) if self.file else []
        self._keys = [MasterKey(text) for text in dict.fromkeys([newest, *filter(None, map(str.strip, old))])]

    def _read_newest(self) -> str:
        if self._settings.master_key:
            key = self._settings.master_key.get_secret_value().strip()
            if len(key) < MIN_CHARACTERS:
                raise OperatorError(
                    f"FORGETWELL_MASTER_KEY needs at least {MIN_CHARACTERS} characters. {HOW_TO_MAKE_ONE}"
                )
            return key
        if not self.file:
            raise OperatorError(f"An external database needs FORGETWELL_MASTER_KEY. {HOW_TO_MAKE_ONE}")
        if lines := _lines_of(self.file):
            return lines[0]
        raise OperatorError(
            f"The database holds sealed data, but the master key {self.file} is missing. "
            "Put that file back, or set FORGETWELL_MASTER_KEY to its contents."
        )


def _lines_of(path: Path) -> list[str]:
    try:
        return [line.strip() for line in path.read_text("utf-8-sig", "replace").splitlines() if line.strip()]
    except FileNotFoundError:
        return []
    except OSError as error:
        raise OperatorError(f"Cannot read {path} ({error.strerror}). Run this as the data folder's owner.") from None


def _write(path: Path, text: str, *, replace: bool = True) -> None:
    """Whole or not at all, on disk, and readable only by the folder's owner, even when root writes it."""
    try:
        with NamedTemporaryFile("w", dir=path.parent, prefix=f".{path.name}-", delete=False) as file:
            try:
                file.write(f"{text}\n")
                file.flush()
                if os.geteuid() == 0:
                    os.fchown(file.fileno(), path.parent.stat().st_uid, -1)
                os.fsync(file.fileno())
                with suppress(FileExistsError):  # another first start was quicker
                    (os.replace if replace else os.link)(file.name, path)
            finally:
                Path(file.name).unlink(missing_ok=True)
        sync_folder(path.parent)
    except OSError as error:
        raise OperatorError(f"Could not write {path} ({error.strerror}).") from None
