"""Takes a source through the stages of compilation, and keeps each result in the cache.

A warm run reads only small entries: the large ones are apart, for the stage that needs them. Nor does it import
the front end or the compile process's client, which is why they are imported where they are used.
"""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from metalloid import cache
from metalloid.backends.cpu.machine import Machine, host_machine
from metalloid.driver.jobs import Prepare, watch
from metalloid.driver.source import Includes, Source, record_includes
from metalloid.errors import LibraryError
from metalloid.ir.job import Input, Job, Result, Stages
from metalloid.ir.program import Program, Settings
from metalloid.ir.signature import ConstantValue, FunctionConstant, Signature, Translation

if TYPE_CHECKING:
    from metalloid.frontend import Files, Unit
    from metalloid.frontend.unit import Use
    from metalloid.frontend.versions import Language


class _Index(NamedTuple):
    """What a source held when it was last preprocessed."""

    unit_key: str
    includes: Includes
    names: tuple[str, ...]
    constants: tuple[FunctionConstant, ...]
    graphics: tuple[str, ...]


class Module:
    """A source with its includes, as they were when it was loaded."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.path = source.path
        self._folder = os.path.abspath(Path(source.path).parent)  # noqa: PTH100
        self._start()
        index: _Index | None = cache.lookup(source_key := source.key())
        if index is None or not index.includes.are_unchanged():
            index = self._survey()
            cache.store(source_key, index)
        self.key, self._includes, self.names, self.constants, self.graphics = index

    def _start(self) -> None:
        self._unit: Unit | None = None
        self._lines: dict[str, list[str]] = {}
        self._signatures: dict[str, Signature] = {}
        self._code: dict[str, dict[str, Any]] = {}

    @cached_property
    def language(self) -> Language:
        from metalloid.frontend.versions import language_of

        return language_of(self.source.options.std, self.source.options.for_ios)

    @property
    def included(self) -> list[str]:
        """The files that it includes, as messages name them."""
        return list(self._load_unit().files.values())

    @cached_property
    def files(self) -> Files:
        """All that it takes to compile the source again. A file that was only found, and never read, is empty."""
        from metalloid.frontend import Files

        unit = self._load_unit()
        found = {os.path.normpath(path): b"" for path, digest in self._includes.files.items() if digest}
        read = {path: unit.sources[name].encode("latin-1") for path, name in unit.files.items()}
        files = Files(self._folder, found | read)
        looks_at_files = files.contents or not self._includes.is_complete
        if looks_at_files and self._preprocess(files)[1].text.split() != unit.text.split():
            raise LibraryError(f"{self.path} cannot be saved: it means something else away from its folders")
        return files

    def known_signature(self, name: str) -> Signature | None:
        """That with no function constants, if it takes no compiling."""
        return self._signatures.get(name)

    def recall(self, name: str, label: str) -> Any:
        """A result that was kept for a kernel, or None."""
        return self._code.get(name, {}).get(label)

    def keep(self, name: str, label: str, result: object) -> None:
        self._code.setdefault(name, {})[label] = result

    def code_of(self, name: str) -> dict[str, Any]:
        return dict(self._code.get(name, {}))

    def saved_pool(self, machine: Machine) -> bytes | None:
        """The pool's code, if a saved library has brought code for that machine."""
        return None

    def find_uses(self, names: Sequence[str]) -> dict[str, tuple[Use, ...]]:
        from metalloid import frontend

        return cache.fetch(cache.key("uses", self.key, *names), lambda: frontend.find_uses(self._load_unit(), names))

    def validate(self) -> None:
        from metalloid import frontend

        frontend.survey(self._load_unit(), thorough=True)

    def translate(self, name: str, constants: Mapping[int, ConstantValue]) -> Translation:
        from metalloid import frontend

        return frontend.translate(self._load_unit(), name, constants)

    def signature(self, name: str, constants: Mapping[int, ConstantValue]) -> Signature:
        if not constants and (known := self.known_signature(name)):
            return known
        key = cache.key("signature", self.key, name, repr(constants))
        signature = cache.fetch(key, lambda: self.translate(name, constants).signature)
        return signature if constants else self._signatures.setdefault(name, signature)

    def lines(self, file: str) -> list[str]:
        """The text that was compiled, which the file may no longer hold. `file` is named as in messages."""
        from metalloid.frontend.source_map import split_lines
        from metalloid.frontend.tokens import as_text

        if file not in self._lines:
            is_main = file == self.source.path
            text = self.source.text.decode("latin-1") if is_main else self._load_unit().sources.get(file, "")
            self._lines[file] = list(map(as_text, split_lines(text)))
        return self._lines[file]

    def _survey(self) -> _Index:
        from metalloid import frontend

        _start_compile_process()
        key, unit = self._preprocess()
        includes = record_includes(self.source, unit.dependencies)
        contents = frontend.survey(unit)
        cache.store(key, unit)
        self._unit = unit
        return _Index(key, includes, contents.names, contents.constants, contents.graphics)

    def _preprocess(self, files: Files | None = None) -> tuple[str, Unit]:
        from metalloid import frontend

        source, options = self.source, self.source.options
        unit = frontend.preprocess(source.text, source.path, options, files)
        # A copy of a project has the same text, but its includes lie elsewhere.
        return cache.key("unit", unit.digest, repr((options, list(unit.files)))), unit

    def _load_unit(self) -> Unit:
        if self._unit is None:
            self._unit = cache.fetch(self.key, self._preprocess_again)
        return self._unit

    def _preprocess_again(self) -> Unit:
        key, unit = self._preprocess()
        if key != self.key:
            raise LibraryError(
                f"a file that {self.source.path} includes has changed since it was loaded: load it again"
            )
        return unit


class Specialisation:
    """One kernel with its function constants and settings fixed."""

    def __init__(self, module: Module, name: str, constants: Mapping[int, ConstantValue], settings: Settings) -> None:
        self.module = module
        self.name = name
        self.constants = constants
        self.settings = settings

    @cached_property
    def _key(self) -> str:
        return cache.key("program", self.module.key, self.name, repr((self.constants, self.settings)))

    @cached_property
    def outline(self) -> Program:
        """The program without its code."""
        return self._fetch("outline", True, lambda: dataclasses.replace(self._program(), llvm="", sites=()))

    def with_constants(self, more: Mapping[int, ConstantValue]) -> Specialisation:
        return Specialisation(self.module, self.name, {**self.constants, **more}, self.settings)

    def with_settings(self, settings: Settings) -> Specialisation:
        return Specialisation(self.module, self.name, self.constants, settings)

    def compile(self, job: Job[Result]) -> Result:
        """The job's result: from the module, from the cache, or else from the compile process."""
        return self._fetch(repr(job), job.is_saved, lambda: self._run(job))

    def recall(self, job: Job[Result]) -> Result | None:
        """What `compile` gives, if the module has it at hand."""
        result: Result | None = self.module.recall(self.name, self._label(repr(job)))
        return result

    def is_cached(self, job: Job[Result]) -> bool:
        return cache.lookup(cache.key(self._key, repr(job))) is not None

    def stages(self, job: Job[Result], every_pass: bool = False) -> Stages:
        from metalloid.driver import compile_process

        given = Input(self._translate(), self.settings, Stages(every_pass))
        return compile_process.run(partial(watch, job, given), given.code.signature)

    def _label(self, what: str) -> str:
        return repr((what, self.constants, self.settings))

    def _fetch(self, what: str, is_saved: bool, build: Callable[[], Result]) -> Result:
        result: Result | None = self.module.recall(self.name, self._label(what))
        if result is None:
            result = cache.fetch(cache.key(self._key, what), build)
            if is_saved:
                self.module.keep(self.name, self._label(what), result)
        return result

    def _program(self) -> Program:
        return self.compile(Prepare())

    def _translate(self) -> Translation:
        _start_compile_process()
        return self.module.translate(self.name, self.constants)

    def _run(self, job: Job[Result]) -> Result:
        from metalloid.driver import compile_process

        code = self._program() if job.takes_program else self._translate()
        return compile_process.run(partial(job.run, Input(code, self.settings)), code.signature)


def _start_compile_process() -> None:
    machine = host_machine()  # First, since it is what refuses an unsupported system.
    from metalloid.backends.cpu.jobs import get_ready
    from metalloid.driver import compile_process

    compile_process.start(partial(get_ready, machine))
