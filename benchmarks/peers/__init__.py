"""Other memory stores. Each runs as a library, in a process and a Python environment of its own."""
