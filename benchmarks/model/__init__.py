"""Holds the models of time and of occupancy to figures that others have published."""
