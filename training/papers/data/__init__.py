"""The papers' data sets, and random views of their clouds."""
