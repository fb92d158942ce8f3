"""The SSA form that all passes and back ends share. `model.py` explains it."""
