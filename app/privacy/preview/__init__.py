"""Before an erasure: showing an officer what it would take."""
