"""Keeping one organization's load from holding up the others."""
