"""From a cloud to its outputs: what the node and the commands share around a `Reducer`."""
