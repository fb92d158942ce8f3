"""From Metal 4.1 on, `this` has no address space in a method that names none, so it gives no `thread` reference."""

import re
from collections.abc import Callable, Iterator

from metalloid.frontend.audit import Finding, users_functions
from metalloid.frontend.clang import Position
from metalloid.frontend.clang_output import ClangOutput
from metalloid.frontend.tokens import Tokens

_STEP = re.compile(r"(%[-\w$.]+) = getelementptr .*?, ptr (%[-\w$.]+),")
_RETURN = re.compile(r"ret ptr (%[-\w$.]+).*")
_PROBLEM = (
    "since Metal 4.1 this method's object may be in any address space, so it cannot return a 'thread' pointer or "
    "reference into it: write 'thread' after the parameters"
)


def thread_results(module: ClangOutput, tokens: Tokens, token_at: Callable[[Position], int]) -> Iterator[Finding]:
    for text in users_functions(module).values():
        if "%this1 = " in text and (result := _RETURN.search(text)):
            steps, pointer = dict(_STEP.findall(text)), result[1]
            while pointer in steps:
                pointer = steps[pointer]
            position = module.position_of(result[0])
            if pointer == "%this1" and _only_result_is_thread(tokens, token_at(position)):
                yield position, _PROBLEM


def _only_result_is_thread(tokens: Tokens, inside: int) -> bool:
    texts, body = tokens.texts, tokens.parent[inside]
    while body >= 0 and texts[body - 1 - (texts[body - 1] == "const")] != ")":
        if texts[body - 1] == "thread" or texts[body - 2] == "thread":
            return False
        body = tokens.parent[body]
    index = body - 1
    while index >= 0 and texts[index] not in (";", "{", "}", ":", "thread"):
        index = tokens.before(index)
    return index >= 0 and texts[index] == "thread"
