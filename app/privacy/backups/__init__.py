"""Keeping what was erased out of a restored database, and out of its files."""
