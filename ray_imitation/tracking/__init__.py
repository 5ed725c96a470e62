"""MLflow as a mirror of the store, kept by a process of its own beside the driver."""
