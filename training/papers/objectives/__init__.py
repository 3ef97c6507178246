"""Losses. Each is a module that turns a batch into named loss terms."""
