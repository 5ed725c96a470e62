"""A sweep and a store give the trials to run. Runs in the driver."""
