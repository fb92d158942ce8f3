"""The search of any graph, which the front end and the passes share."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


def reachable(roots: Iterable[Node], successors: Callable[[Node], Iterable[Node]]) -> list[Node]:
    """The roots and all that they lead to, nearest first."""
    found = list(seen := dict.fromkeys(roots))
    for node in found:
        for successor in successors(node):
            if successor not in seen:
                seen[successor] = None
                found.append(successor)
    return found
