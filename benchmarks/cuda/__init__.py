"""Benchmarks on an NVIDIA GPU. They need PyTorch, CuPy and nvcc."""
