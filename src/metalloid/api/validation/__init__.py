"""Checks a host program: what it binds, and how it orders itself and its encoders with the GPU."""
