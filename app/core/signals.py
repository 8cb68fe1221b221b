"""Being told to stop: by Ctrl-C, by a process manager, or by a terminal that closed."""

import asyncio
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def on_stop_signal(stop: Callable[[int], object]) -> None:
    """Replaces the previous handler. A signal that we were started ignoring, as by `nohup`, stays ignored."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(number, stop, number)


@contextmanager
def interrupts_ignored() -> Iterator[None]:
    """A process that is started inside the block ignores Ctrl-C for life."""
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def exit_now() -> None:
    """End as an interrupted program does, without waiting for other threads."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.raise_signal(signal.SIGINT)
