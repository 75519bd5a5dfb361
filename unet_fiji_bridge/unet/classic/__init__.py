"""The method of the U-Net paper (Falk et al. 2019): ridges between objects, and a weight map."""
