"""Faster forms of the GRU agents, with the same weights and interface as the plain ones."""
