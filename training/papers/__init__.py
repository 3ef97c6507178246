"""The two papers as published, with their data sets, judges and protocols."""
