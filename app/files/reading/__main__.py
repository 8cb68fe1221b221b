"""Reads one file within limits, and exits.

It writes lines of JSON. A number asks for that chunk of the file, which then arrives on standard input, so the file
is never whole in memory or on disk. The last line is an object with the passages and the problem, if any.
"""

import io
import json
import math
import os
import resource
import sys
from contextlib import suppress
from functools import lru_cache
from typing import Any

from app.files.reading.formats import read
from app.files.reading.passages import passages_of
from app.files.reading.text import FileProblem, Unreadable


class Chunks(io.RawIOBase):
    def __init__(self, size: int, chunk_bytes: int) -> None:
        self._size, self._chunk_bytes, self._place = size, chunk_bytes, 0
        self._chunk = lru_cache(maxsize=2)(self._ask_for)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._place = max(0, offset + (0, self._place, self._size)[whence])
        return self._place

    def readinto(self, buffer: Any) -> int:
        number, start = divmod(self._place, self._chunk_bytes)
        piece = self._chunk(number)[start : start + len(buffer)] if self._place < self._size else b""
        buffer[: len(piece)] = piece
        self._place += len(piece)
        return len(piece)

    def _ask_for(self, number: int) -> bytes:
        print(number, flush=True)
        return sys.stdin.buffer.read(min(self._chunk_bytes, self._size - number * self._chunk_bytes))


def _confine(max_bytes: int, max_seconds: float) -> None:
    os.nice(10)
    # A core dump would be a plain copy of the file. The limit on time holds even if the server has died.
    limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_CPU: math.ceil(max_seconds), resource.RLIMIT_AS: max_bytes}
    for kind, limit in limits.items():
        with suppress(ValueError):  # the system's own limit is lower, or it has none of this kind
            resource.setrlimit(kind, (limit, limit))


def main(media_type: str, size: int, chunk_bytes: int, max_characters: int, max_bytes: int, max_seconds: float) -> None:
    _confine(max_bytes, max_seconds)
    try:
        file = io.BufferedReader(Chunks(size, chunk_bytes))
        text = read(file, media_type, max_characters=max_characters, max_unpacked_bytes=max_bytes // 2)
        text.check_length(max_characters)
        passages, problem = passages_of(text), text.problem
    except Unreadable as unreadable:
        passages, problem = [], unreadable.problem
    except (MemoryError, RecursionError):
        passages, problem = [], FileProblem.TOO_COSTLY
    except ImportError:
        raise  # the installation's fault, and not the file's
    except Exception:
        passages, problem = [], FileProblem.DAMAGED
    print(json.dumps({"passages": passages, "problem": problem}), flush=True)


if __name__ == "__main__":
    main(**json.loads(sys.stdin.buffer.readline()))
