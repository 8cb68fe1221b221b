"""After an erasure: the signed proof, its chain, and how anyone checks it."""
