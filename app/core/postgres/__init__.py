"""The embedded Postgres: its programs, and the server that runs them on a data folder."""
