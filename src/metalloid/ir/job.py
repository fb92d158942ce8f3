"""What the compile process can be asked to do. This module and each `jobs.py` are light: the asker imports them too."""

from abc import ABC, abstractmethod
from typing import ClassVar, Generic, NamedTuple, TypeVar

from metalloid.ir.program import Program, Settings
from metalloid.ir.signature import Translation

Result = TypeVar("Result", covariant=True)


class Stages(dict[str, str]):
    """A kernel's code after each stage of compilation, in order. A pass is named `stage/pass`."""

    def __init__(self, every_pass: bool = False) -> None:
        self.every_pass = every_pass
        self.seconds: dict[str, float] = {}
        """The processor time of each pass."""


class Input(NamedTuple):
    """What a job starts from."""

    code: Translation | Program
    settings: Settings
    stages: Stages | None = None
    """To be filled in, for someone who watches."""


class Job(ABC, Generic[Result]):
    """A pipeline with its arguments, as a frozen dataclass. It is pickled, and its result is cached by its `repr`.

    So it holds sets as sorted tuples: their own order differs between processes.
    """

    takes_program: ClassVar[bool] = False
    """Whether it starts from the prepared `Program`, which is cached, and not from the front end's `Translation`."""
    is_saved: ClassVar[bool] = False
    """Whether a saved library carries its result."""

    @abstractmethod
    def run(self, given: Input) -> Result:
        """Called only in the compile process, so this is where to import passes, and with them LLVM."""
