"""Saved libraries. `docs/mtllib-format.md` defines the format, which every later release must read.

A file keeps what lasts: sources with their includes, flags and reflection. Machine code rides along, and is used only
by the very compiler that made it.
"""
