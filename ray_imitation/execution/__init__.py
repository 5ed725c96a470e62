"""Trains planned trials. The *driver* is the user's process; Ray Tune and each worker have one."""
