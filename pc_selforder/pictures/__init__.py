"""Colours and panels, for RViz, the demo and the report."""
