"""Stored trials as tidy frames, and how their rows are grouped. Knows no paper."""
