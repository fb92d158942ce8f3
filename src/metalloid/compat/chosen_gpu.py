"""A host's kernels have no arguments for a device or a target, so each call looks at the environment."""

import os

# A name that is absent costs `os.environ.get` an exception, and two of those cost as much as a small dispatch.
_variables: dict[bytes, bytes] = vars(os.environ)["_data"]


def chosen_gpu() -> object:
    """Is equal for as long as the same device and target are chosen."""
    return _variables.get(b"METALLOID_DEVICE"), _variables.get(b"METALLOID_TARGET")
