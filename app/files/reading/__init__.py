"""From a file's bytes to its passages. This runs in a process of its own, so it imports nothing else of ours."""
