"""What a word is, where a name stands, and where a text may be cut."""
