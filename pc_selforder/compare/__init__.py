"""A report on a user's own scans: this package beside voxel, random and farthest-point."""
