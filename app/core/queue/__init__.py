"""Work that outlasts a crash: declaring, choosing and running it."""
