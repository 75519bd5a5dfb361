"""The default method: a compact network that learns which pixels belong to the same object."""
