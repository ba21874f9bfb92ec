"""The recipes of `steadyhand prepare`, and an example mixture."""
