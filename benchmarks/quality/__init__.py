"""What is kept and what it is good for, beside the usual filters. `make bench` runs it."""
