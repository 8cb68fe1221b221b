"""Whom an erasure is about: their names, and who else goes by them."""
