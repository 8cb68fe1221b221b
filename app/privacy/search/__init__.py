"""Finding a name in every sealed value of an organization, and all that goes with what is found."""
