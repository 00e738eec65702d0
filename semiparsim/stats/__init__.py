"""Array-only building blocks."""
