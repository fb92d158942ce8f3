"""Runs a checked binary, with shadow memory, and hands back what the native checker recorded."""
