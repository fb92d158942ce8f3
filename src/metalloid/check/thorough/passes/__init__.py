"""Each puts switches into a kernel."""
