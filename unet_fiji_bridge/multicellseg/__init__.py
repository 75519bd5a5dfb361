"""MultiCellSeg (Zaritsky et al. 2011): cell-covered area against background, by SVMs on patches."""
