"""The robot's model: scans, the examples made of them with the robot's own code, and losses."""
