"""Captures: one dispatch in a file, with all that it takes to run it elsewhere. See `docs/captures.md`."""
