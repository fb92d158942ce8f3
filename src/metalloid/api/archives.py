"""Binary archives. Our cache already keeps compiled kernels, so an archive holds nothing, and costs nothing."""

from pathlib import Path

from metalloid.api.device import Device, DeviceObject
from metalloid.api.objects import Failure, Object
from metalloid.outputs import write_file

_CONTENT = b"MTLB archive of metalloid, which keeps the machine code in its cache\n"


class ArchiveDescriptor(Object):
    url: str | None = None


class Archive(DeviceObject):
    def __init__(self, device: Device, descriptor: ArchiveDescriptor) -> None:
        super().__init__(device)
        if descriptor.url is not None and not Path(descriptor.url).is_file():
            raise Failure("BinaryArchiveError", "InvalidFile", f"there is no archive at {descriptor.url}")

    def save(self, path: str) -> bool:
        """It does not overwrite an archive for a Mac."""
        try:
            if Path(path).is_file() and Path(path).read_bytes() not in (b"", _CONTENT):
                raise FileExistsError(f"{path} is not an archive of metalloid's, and stays as it is")
            write_file(Path(path), _CONTENT)
        except OSError as error:
            raise Failure("BinaryArchiveError", "InternalError", str(error)) from None
        return True
