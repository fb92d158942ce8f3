"""Back ends: a prepared program goes in, something that can be launched comes out. See `device.py`."""

Dim3 = tuple[int, int, int]

ON_GPU = 1 << 63
"""Is added to the address of a dispatch's object if it lies in a GPU's memory."""
