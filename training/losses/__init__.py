"""The losses that both the robot's model and the papers learn from."""
