"""Back ends: a prepared program goes in, something that can be launched comes out."""

ON_GPU = 1 << 63
"""Is added to the address of a dispatch's object if it lies in a GPU's memory."""
