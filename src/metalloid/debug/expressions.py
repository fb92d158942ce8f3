"""Evaluates the C expressions of conditional breakpoints and watches. They can only read values."""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from metalloid.debug.values import Pointer
from metalloid.errors import TraceError

_SPELLINGS = {"&&": " and ", "||": " or ", "!": " not ", "->": ".", "true": "True", "false": "False"}
_TOKEN = re.compile(r"0[xX][\da-fA-F]+[uUlL]*|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?[fFhHuUlL]*|\w+|&&|\|\||->|!(?!=)")
_NAME = "_"
"""It goes before each name, since `in` and `from` are Python's keywords."""
_LONGEST = 2000
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": np.abs,
    "min": np.minimum,
    "max": np.maximum,
    "any": np.any,
    "all": np.all,
}
_FUNCTIONS |= {"fabs": np.abs, "isnan": np.isnan, "isinf": np.isinf, "isfinite": np.isfinite, "sqrt": np.sqrt}


def _divide(left: Any, right: Any) -> Any:
    """Integers round toward zero."""
    if np.result_type(left, right).kind == "f":
        return np.divide(left, right)
    return (left - np.fmod(left, right)) // right


_OPERATORS: dict[type, Callable[..., Any]] = {
    **{ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: np.multiply, ast.Div: _divide, ast.Mod: np.fmod},
    **{ast.BitAnd: operator.and_, ast.BitOr: operator.or_, ast.BitXor: operator.xor},
    **{ast.LShift: np.left_shift, ast.RShift: operator.rshift},
    **{ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le},
    **{ast.Gt: operator.gt, ast.GtE: operator.ge},
}
_OPERATORS |= {ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Invert: operator.invert, ast.Not: np.logical_not}


def _translate(match: re.Match[str]) -> str:
    token = match[0]
    if token[0] in ".0123456789":
        return token.rstrip("uUlL" if token[1:2] in ("x", "X") else "fFhHuUlL")
    return _SPELLINGS.get(token, _NAME + token)


class Expression:
    def __init__(self, text: str) -> None:
        self.text = text
        try:
            if len(text) > _LONGEST:
                raise SyntaxError
            self._tree = ast.parse(_TOKEN.sub(_translate, text).strip(), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise TraceError(f"{text!r:.80} is not an expression") from None

    def value(self, variables: Mapping[str, Any], read: Callable[[Pointer], Any]) -> Any:
        """`read` gives what a pointer leads to."""

        def of(node: ast.expr) -> Any:
            match node:
                case ast.Constant(int() | float() as number):
                    return number
                case ast.Name(name) if name[1:] in variables:
                    return variables[name[1:]]
                case ast.Name(name):
                    raise TraceError(f"there is no variable {name[1:]} here")
                case ast.Attribute(whole, name):
                    return _member(of(whole), name[1:], read)
                case ast.Subscript(whole, index):
                    return _element(of(whole), operator.index(of(index)), read)
                case ast.UnaryOp(op, operand):
                    return _OPERATORS[type(op)](of(operand))
                case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                    return _OPERATORS[type(op)](of(left), of(right))
                case ast.BoolOp(op, operands):
                    return (all if isinstance(op, ast.And) else any)(of(each) for each in operands)
                case ast.Call(ast.Name(name), arguments, []):
                    return _FUNCTIONS[name[1:]](*map(of, arguments))
            raise TypeError

        try:
            with np.errstate(all="ignore"):
                return of(self._tree)
        except (TypeError, ValueError, LookupError, ArithmeticError, RecursionError):
            raise TraceError(f"{self.text!r:.80} cannot be evaluated here") from None


def _element(value: Any, index: int, read: Callable[[Pointer], Any]) -> Any:
    if isinstance(value, Pointer):
        return read(value._replace(element=value.element + index))
    return value[index if index >= 0 else len(value)]


def _member(value: Any, name: str, read: Callable[[Pointer], Any]) -> Any:
    value = read(value) if isinstance(value, Pointer) else value
    if isinstance(value, dict):
        return value[name]
    picked = value[["xyzwrgba".index(letter) % 4 for letter in name]]
    return picked if len(name) > 1 else picked[0]
