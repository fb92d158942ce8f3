"""Takes a source through the stages of compilation, and keeps each result in the cache.

A warm run reads only small entries: the large ones are apart, for the stage that needs them. Nor does it import
the front end or the compile process's client, which is why they are imported where they are used.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from metalloid import cache
from metalloid.backends.cpu.machine import host_machine
from metalloid.errors import LibraryError
from metalloid.ir.program import Program, Settings
from metalloid.ir.signature import FunctionConstant, Signature, Translation
from metalloid.runtime.constants import Value
from metalloid.runtime.source import Includes, Source, record_includes

if TYPE_CHECKING:
    from metalloid.frontend import Unit


class _Index(NamedTuple):
    """What a source held when it was last preprocessed."""

    unit_key: str
    includes: Includes | None
    names: tuple[str, ...]
    constants: tuple[FunctionConstant, ...]
    graphics: tuple[str, ...]


class Module:
    """A source with its includes, as they were when it was loaded."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._source_key = source.key()
        self._unit: Unit | None = None
        self._lines: dict[str, list[str]] = {}
        index: _Index | None = cache.lookup(self._source_key)
        if index is None or index.includes is None or not index.includes.are_unchanged():
            index = self._survey()
            cache.store(self._source_key, index)
        self.key, _, self.names, self.constants, self.graphics = index

    def validate(self) -> None:
        from metalloid import frontend

        frontend.survey(self._load_unit(), thorough=True)

    def translate(self, name: str, constants: Mapping[int, Value]) -> Translation:
        from metalloid import frontend

        return frontend.translate(self._load_unit(), name, constants)

    def signature(self, name: str, constants: Mapping[int, Value]) -> Signature:
        key = cache.key("signature", self.key, name, repr(constants))
        return cache.fetch(key, lambda: self.translate(name, constants).signature)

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

    def _preprocess(self) -> tuple[str, Unit]:
        from metalloid import frontend

        source = self.source
        options = frontend.Options(source.include_dirs, source.defines, source.std, source.fast_math)
        unit = frontend.preprocess(source.text, source.path, options)
        return cache.key("unit", unit.digest, repr(options)), unit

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

    def __init__(self, module: Module, name: str, constants: Mapping[int, Value], settings: Settings) -> None:
        self.module = module
        self._name = name
        self._constants = constants
        self.settings = settings
        self._key = cache.key("program", module.key, name, repr((constants, settings)))

    @cached_property
    def outline(self) -> Program:
        """The program without its code."""
        key = cache.key("outline", self._key)
        return cache.fetch(key, lambda: dataclasses.replace(self._program(), llvm="", sites=()))

    def with_constants(self, more: Mapping[int, Value]) -> Specialisation:
        return Specialisation(self.module, self._name, {**self._constants, **more}, self.settings)

    def with_settings(self, settings: Settings) -> Specialisation:
        return Specialisation(self.module, self._name, self._constants, settings)

    def compile(self, job: str, *arguments: object) -> Any:
        """A back end's binary: the result of `jobs.<job>(program, *arguments)`, cached like that of `build`."""
        key = cache.key(job, self._key, repr(arguments))
        return cache.fetch(key, lambda: self._run(job, self._program(), *arguments))

    def build(self, job: str, *arguments: object) -> Any:
        """The result of `jobs.<job>(translation, settings, *arguments)`, which is cached by the arguments' `repr`.

        So pass sets as sorted tuples: their own order differs between processes.
        """
        key = cache.key(job, self._key, repr(arguments))
        return cache.fetch(key, lambda: self._run(job, self._translate(), self.settings, *arguments))

    def stages(self, job: str, *arguments: object) -> dict[str, str]:
        stages: dict[str, str] = self._run("dump_stages", self._translate(), self.settings, job, *arguments)
        return stages

    def _program(self) -> Program:
        def build() -> Program:
            program: Program = self._run("prepare", self._translate(), self.settings)
            return program

        return cache.fetch(self._key, build)

    def _translate(self) -> Translation:
        _start_compile_process()
        return self.module.translate(self._name, self._constants)

    @staticmethod
    def _run(job: str, subject: Program | Translation, *arguments: object) -> Any:
        from metalloid.runtime import compile_process

        return compile_process.run(job, subject.signature, subject, *arguments)


def _start_compile_process() -> None:
    machine = host_machine()  # First, since it is what refuses an unsupported system.
    from metalloid.runtime import compile_process

    compile_process.start(machine)
