"""Finding, splitting and reading films, and their schema."""
