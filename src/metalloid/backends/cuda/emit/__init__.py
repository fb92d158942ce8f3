"""Passes that replace our own operations by what LLVM knows of NVIDIA's GPUs."""
