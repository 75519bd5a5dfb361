"""Found objects as label images, ROIs, tables and pictures."""
