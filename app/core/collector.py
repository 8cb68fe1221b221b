"""Python's garbage collector, in a process that serves."""

import gc


def stop_collecting_modules() -> None:
    """Call it once they are imported. They never become garbage, and walking them would stall a request."""
    gc.freeze()
    gc.set_threshold(20_000)  # by default it would interrupt every few requests
    gc.enable()
