"""Reads the annotations and positions in Clang's output, and cuts one kernel out of it."""

import re
from collections import ChainMap, defaultdict
from dataclasses import dataclass
from functools import cached_property

from metalloid.frontend.clang import Position
from metalloid.ir.metadata import Node, unescape
from metalloid.ir.search import reachable
from metalloid.ir.text import SYMBOL, ModuleText

LOCATION = re.compile(r"!dbg (!\d+)")
CONSTRUCTORS = "@llvm.global_ctors"

UNDEFINED = re.compile(rf"declare |{SYMBOL} = external ")
"""Starts a function or variable that is only declared."""

_SYMBOL = re.compile(SYMBOL)
_ANNOTATION = re.compile(
    rf"\(?ptr (?:addrspacecast \(ptr addrspace\(\d\) )?([@%](?:[-\w$.]+|\"[^\"]*\"))(?: to ptr\))?, "
    rf"ptr ({SYMBOL}), ptr {SYMBOL}, i32 (\d+), ptr ({SYMBOL}|null)"
)
_NODE = re.compile(r"!\d+")
_LISTS = re.compile(r", (?:enums|retainedTypes|globals|imports): !\d+")
_NULL_IN_SPACE = re.compile(r"addrspacecast \(ptr null to ptr addrspace\(\d\)\)")
_DECORATION = re.compile(r"^(?:; Function Attrs.*|\$.* = comdat any)\n|,? comdat(?:\(\$[^)]*\))?", re.MULTILINE)


@dataclass(frozen=True)
class Annotation:
    name: str
    numbers: tuple[int, ...]
    line: int


class ClangOutput(ModuleText):
    def global_annotations(self) -> dict[str, list[Annotation]]:
        return self.annotations(self.items.get("@llvm.global.annotations", ""))

    def annotations(self, text: str) -> dict[str, list[Annotation]]:
        """By the symbol or the local variable that they are on."""
        found = defaultdict(list)
        for subject, name, line, arguments in _ANNOTATION.findall(text):
            string = self.items[name].split('"')[1]
            numbers = re.findall(r"\bi\d+ (-?\d+)|(zeroinitializer)", self.items.get(arguments, ""))
            values = tuple(int(number or 0) for number, _ in numbers)
            found[subject].append(Annotation(unescape(string)[:-1].decode(errors="replace"), values, int(line)))
        return found

    def positions(self) -> set[Position]:
        """Those of locations, and the lines, with column 0, of variables and functions."""
        locations = re.findall(r"!DILocation\(line: (\d+)(?:, column: (\d+))?", self.tail)
        lines = re.findall(r"(?:!DI\w+Variable|distinct !DISubprogram)\(.*?, line: (\d+)", self.tail)
        return {(int(line), int(column or 0)) for line, column in locations} | {(int(line), 0) for line in lines}

    def position_of(self, instruction: str) -> Position:
        match = LOCATION.search(instruction)
        return self.position(match[1]) if match else (0, 0)

    def described(self, symbol: str) -> Node:
        """What debug information says of one of the user's functions or variables."""
        node = self.metadata[LOCATION.findall(self.items[symbol].partition("\n")[0])[-1]]
        return self.metadata[node.fields["var"]] if "var" in node.fields else node

    def reached(self, *roots: str) -> set[str]:
        return self.items.keys() & reachable(roots, lambda symbol: _SYMBOL.findall(self.items.get(symbol, "")))

    def define_table(self, symbol: str, functions: list[str]) -> None:
        """Turns a declared array of function pointers into null and then these."""
        if symbol in self.items:
            pointers = ", ".join(f"ptr {function}" for function in ("null", *functions))
            self.items[symbol] = f"{symbol} = addrspace(4) constant [{1 + len(functions)} x ptr] [{pointers}], align 8"

    def extract(self, *roots: str) -> "ClangOutput":
        """Those symbols, what they reach, and the initialisers of the variables among that."""
        items = ChainMap({}, self.items)
        reached = self.reached(*roots)
        for runner in self._runners:
            # An initialiser uses only variables that are initialised before it.
            for initialiser, variable in reversed(self._initialisers(runner)):
                if variable in reached:
                    reached |= self.reached(initialiser)
                else:
                    items[runner] = re.sub(rf".*call void {re.escape(initialiser)}\(\).*\n", "", items[runner])
            if "call void" in items[runner]:
                reached |= {runner, CONSTRUCTORS}
        kept = [items[symbol] for symbol in sorted(reached, key=self._order.__getitem__)]
        tail = self._tail_for(kept)
        # Debug information names the functions that are template arguments.
        tail = re.sub(rf"value: ptr ({SYMBOL})", lambda m: m[0] if m[1] in reached else "value: ptr null", tail)
        code = _NULL_IN_SPACE.sub("null", _DECORATION.sub("", "\n".join([self.head, *kept, ""])))
        return ClangOutput(code + tail)

    @cached_property
    def _runners(self) -> list[str]:
        """The functions that call the initialisers."""
        return [symbol for symbol in self.items if symbol.startswith(("@_GLOBAL__sub_I", '@"_GLOBAL__sub_I'))]

    @cached_property
    def _order(self) -> dict[str, int]:
        return {symbol: number for number, symbol in enumerate(self.items)}

    @cached_property
    def _nodes(self) -> dict[str, str]:
        """The lines of metadata, by reference."""
        nodes = {match[0]: line for line in self.tail.split("\n") if (match := _NODE.match(line))}
        return nodes | {name: _LISTS.sub("", line) for name, line in nodes.items() if "!DICompileUnit(" in line}

    def _tail_for(self, items: list[str]) -> str:
        """Without the other kernels' debug information, which would make each kernel cost as much as all."""
        attributes = [f"attributes {group} = {{{text}}}" for group, text in self.attribute_groups.items()]
        nodes = self._nodes
        kept = reachable(_NODE.findall("\n".join(items)), lambda reference: _NODE.findall(nodes.get(reference, "")))
        return "\n".join(["", *attributes, *(nodes[reference] for reference in kept if reference in nodes), ""])

    def _initialisers(self, runner: str) -> list[tuple[str, str]]:
        """In order, each with its variable: the one that it is the first to mention."""
        initialisers, known = [], set()
        for function in re.findall(rf"call void ({SYMBOL})\(\)", self.items[runner]):
            mentioned = dict.fromkeys(_SYMBOL.findall(self.items[function]))
            fresh = [symbol for symbol in mentioned if symbol not in known and self._is_variable(symbol)]
            known.update(fresh)
            initialisers += [(function, variable) for variable in fresh[:1] or [function]]
        return initialisers

    def _is_variable(self, symbol: str) -> bool:
        return re.match(rf"{SYMBOL} = [\w ()]*\bglobal ", self.items.get(symbol, "")) is not None
