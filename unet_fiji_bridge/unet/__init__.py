"""U-Nets. The modules here serve both the `fast` and the `classic` method, in 2D and 3D."""
