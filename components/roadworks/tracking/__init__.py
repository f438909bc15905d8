"""MLflow as an index of the store."""
