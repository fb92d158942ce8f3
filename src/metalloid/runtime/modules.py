"""The parts of which a library consists."""

from collections.abc import Iterable
from typing import TypeAlias

from metalloid.air.module import AirModule
from metalloid.driver.source_module import SourceModule

Module: TypeAlias = SourceModule | AirModule


def sources_among(modules: Iterable[Module]) -> list[SourceModule]:
    return [each for each in modules if isinstance(each, SourceModule)]


def compiled_among(modules: Iterable[Module]) -> list[AirModule]:
    """Apple's tools have linked these already."""
    return [each for each in modules if isinstance(each, AirModule)]
