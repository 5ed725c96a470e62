"""Mirrors the store in MLflow. `client` runs in the driver, and the rest in its own process."""
