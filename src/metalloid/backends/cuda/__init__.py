"""The NVIDIA back end: a threadgroup is a block, and a SIMD-group is a warp. `codegen.py` lists its stages."""
