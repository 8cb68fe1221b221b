"""Deleting a person or an organization, and making it last."""
