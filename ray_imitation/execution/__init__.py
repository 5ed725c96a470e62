"""Trials go to workers, and their results come back to the store."""
