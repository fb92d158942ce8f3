"""The public objects: libraries, kernels, and the way from a call's arguments to a launch."""
