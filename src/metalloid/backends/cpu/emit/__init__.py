"""Widens scalar code to a gang of lanes, inside the function that runs threadgroups."""
