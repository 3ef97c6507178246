"""Scans, and the training examples made from them with the robot's own code."""
