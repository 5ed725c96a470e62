"""Sweep files, the trials they expand into, and plug-ins. No torch, Ray or MLflow."""
