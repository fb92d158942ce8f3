"""`thorough=True`: runs a dispatch again with what Metal leaves open decided otherwise, and compares the outputs."""
