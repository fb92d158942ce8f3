"""Measures speed and overheads. `docs/performance.md` has the methods and the figures."""
