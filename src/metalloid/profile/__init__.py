"""The profiler: what a dispatch did, counted exactly, and a model of what that would cost on its target."""
