"""Passes that reshape and annotate a kernel, and leave our own operations in it."""
