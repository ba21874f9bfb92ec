"""Hardware profiles of common robots."""
