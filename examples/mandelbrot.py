"""Draws the Mandelbrot set in the terminal, with a function constant and a struct."""

from pathlib import Path

import numpy as np

import metalloid

WIDTH, HEIGHT = 78, 31
SHADES = " .:-=+*#%@"
MAX_STEPS = 3 * (len(SHADES) - 1)

library = metalloid.load(Path(__file__).with_suffix(".metal"))
mandelbrot = library.kernel("mandelbrot", constants={"max_steps": MAX_STEPS})

steps = metalloid.empty((HEIGHT, WIDTH), np.uint32)
view = {"corner": (-2.1, -1.2), "step": (2.8 / WIDTH, 2.4 / (HEIGHT - 1)), "width": WIDTH}
mandelbrot(steps, view, grid=(WIDTH, HEIGHT))

for row in steps:
    print("".join(SHADES[count // 3] for count in row))
