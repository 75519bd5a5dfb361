"""What ROIs, masks and point tables mean: names, positions, painting and conventions."""
