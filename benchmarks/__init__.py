"""Measures Forgetwell and its peers side by side. Start with `python -m benchmarks --help`."""
