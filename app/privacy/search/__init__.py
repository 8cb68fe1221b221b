"""Finding a name in every sealed value of an organization."""
