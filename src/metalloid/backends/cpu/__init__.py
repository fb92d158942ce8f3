"""Runs kernels as vector code on every core."""
