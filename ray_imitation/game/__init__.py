"""The naming game in plain PyTorch. No Ray, MLflow or files."""
