"""What `training.evaluate` measures. Each protocol's `run` returns its tables by title."""
