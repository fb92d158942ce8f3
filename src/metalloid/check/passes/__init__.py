"""The passes that make a kernel report on itself. `compile.py` runs them."""
