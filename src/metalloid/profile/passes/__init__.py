"""Finds what a GPU would execute for each block of a kernel, and adds the code that counts the blocks."""
