"""Arguments that a drop-in has bound as its host does, and of which it has doubts."""

from collections.abc import Iterator

from metalloid.check.finding import Finding
from metalloid.dispatch import ledger
from metalloid.dispatch.model import Dispatch


def doubted_arguments(dispatch: Dispatch) -> Iterator[Finding]:
    for name, message, hint in ledger.doubts.get():
        at = next(each.place for each in dispatch.program.signature.parameters if each.name == name)
        yield Finding("mismatched-tensor", "warning", at.file, at.line, at.column, message, hint=hint)
