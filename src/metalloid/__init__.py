"""Runs, checks and profiles Apple Metal compute kernels on any machine."""
