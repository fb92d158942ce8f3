"""Decides which sources of a library use each other's functions and variables, as Xcode's linker does."""

from collections.abc import Iterator, Sequence

from metalloid.driver.source_module import SourceModule
from metalloid.ir.search import reachable


def link_modules(modules: Sequence[SourceModule]) -> list[SourceModule]:
    """A module that needs no other stays as it is, with the code that it has."""
    sources = list(dict.fromkeys(each for module in modules for each in (module.alone, *module.partners)))
    return [module.linked_to(_partners(module.alone, sources)) for module in modules]


def _partners(module: SourceModule, modules: Sequence[SourceModule]) -> list[SourceModule]:
    candidates = _nearest_variants(module, modules)

    def needed_by(user: SourceModule) -> Iterator[SourceModule]:
        for other in candidates:
            imports, exports = user.linkage.imports, other.linkage.exports
            if exports and (imports is None or not exports.isdisjoint(imports)):
                yield other

    return reachable([module], needed_by)[1:]


def _nearest_variants(module: SourceModule, modules: Sequence[SourceModule]) -> list[SourceModule]:
    """Of a source that was built for several language versions: the newest that is not newer, or else the oldest."""

    def distance(other: SourceModule) -> tuple[bool, int]:
        return other.language.version > module.language.version, abs(other.language.version - module.language.version)

    nearest: dict[tuple[str, bytes], SourceModule] = {}
    for other in sorted(modules, key=distance):
        nearest.setdefault((other.path, other.source.text), other)
    return [other for key, other in nearest.items() if key != (module.path, module.source.text)]
