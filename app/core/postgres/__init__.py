"""Postgres itself: connecting to it, running the embedded one, and commands on the whole database."""
