"""Comparing what was found with what was drawn."""
