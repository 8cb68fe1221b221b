"""A worker process's own side. It imports little, so that one starts quickly."""

import os
import pickle
import struct
import sys

BACKGROUND_NICENESS = 10
"""Requests come first, yet on a saturated host the work still gets a tenth as much time as any other."""
FRAME = struct.Struct("!Q")
"""The length of the pickle that follows it on a pipe."""


def framed(message: object) -> bytes:
    pickled = pickle.dumps(message)
    return FRAME.pack(len(pickled)) + pickled


def serve() -> None:
    """The first message is the task, and each later one a batch for it, until the standard input is closed."""
    source, sink = sys.stdin.buffer, sys.stdout.buffer
    messages = (pickle.loads(source.read(*FRAME.unpack(head))) for head in iter(lambda: source.read(FRAME.size), b""))
    task, is_urgent = next(messages)
    if not is_urgent:
        os.nice(BACKGROUND_NICENESS)
    for batch in messages:
        sink.write(framed(task(batch)))
        sink.flush()
