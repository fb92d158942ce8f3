"""Xcode's GPU capture, which answers as on a Mac where it is not enabled."""

from metalloid.api.objects import Failure, Object


class CaptureDescriptor(Object):
    capture_object: Object | None = None
    destination = 1
    output_url: str | None = None


class CaptureManager(Object):
    def start_capture(self, descriptor: CaptureDescriptor) -> None:
        text = "Capturing is not supported: run the program with `metalloid profile`"
        raise Failure("CaptureError", "NotSupported", text)
