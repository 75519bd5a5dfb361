"""The small value types that travel between the stages."""
