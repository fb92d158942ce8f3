"""Measures speed and overheads. `docs/measurements.md` has the methods and the figures."""
