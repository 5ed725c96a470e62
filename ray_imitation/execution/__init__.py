"""Trains the planned trials.

The *driver* is the user's own process. Ray Tune and each worker run in processes of their own.
"""
