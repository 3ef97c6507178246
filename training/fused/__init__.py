"""Quicker CPU code for the costly steps of PointNet and DGCNN."""
