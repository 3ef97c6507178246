"""The robot's two networks without a framework: their definitions, and a CPU that runs them."""
