"""Passes that only the CPU needs. They work on scalar code, before it is widened."""
