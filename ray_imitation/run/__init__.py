"""From a sweep to stored results: planning, Ray Tune, MLflow and progress."""
