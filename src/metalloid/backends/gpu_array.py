"""What binding tells a back end of an array in an NVIDIA GPU's memory."""

from typing import Any

import numpy as np

DEFAULT_STREAM = 1
"""As DLPack and the driver both name it."""


class GpuArray:
    """One dense block, as it is for one dispatch. Work in the default stream sees all that was done to it before."""

    def __init__(
        self, address: int, nbytes: int, dtype: np.dtype[Any], writeable: bool, gpu_index: int, owner: object
    ) -> None:
        self.address = address
        self.nbytes = self.length = nbytes
        """The length is what the user bound, which for a Region is less."""
        self.dtype = dtype
        self.writeable = writeable
        self.gpu_index = gpu_index
        self.owner = owner
