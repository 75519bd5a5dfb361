"""ImageJ's formats and geometry, without Java."""
