"""What the store's records say of a checkpoint: its ancestors, its data and its results."""
