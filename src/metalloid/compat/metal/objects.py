"""What PyObjC makes of every Objective-C object."""

from typing import TYPE_CHECKING, Any, Self

UNSUPPORTED = "metalloid's stand-in for PyObjC covers Metal's compute part only, as docs/metal-api.md lists it"


class NSObject:
    """Python counts its references, so the selectors that manage memory do nothing."""

    __slots__ = ("__weakref__",)

    @classmethod
    def alloc(cls) -> Self:
        return cls()

    @classmethod
    def new(cls) -> Self:
        return cls()

    def init(self) -> Self:
        return self

    retain = autorelease = init

    def release(self) -> None:
        pass

    def className(self) -> str:
        return type(self).__name__

    def description(self) -> str:
        return repr(self)

    def respondsToSelector_(self, selector: str | bytes) -> bool:
        return hasattr(self, (selector if isinstance(selector, str) else selector.decode()).replace(":", "_"))

    def __setattr__(self, name: str, value: Any) -> None:
        """PyObjC refuses `options.fastMathEnabled = False` too. Here it would hide the getter and change nothing."""
        if name[0] != "_" and hasattr(type(self), name):
            raise AttributeError(f"{type(self).__name__!r} object attribute {name!r} is read-only: call its setter")
        super().__setattr__(name, value)

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}: {UNSUPPORTED}")
