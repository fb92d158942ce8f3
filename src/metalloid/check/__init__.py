"""The checker. The compile process imports parts of it, so this file imports nothing."""
