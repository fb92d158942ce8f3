"""Rewrites the attributes that bind something other than a parameter: a program-scope variable or a member."""

from metalloid.frontend.draft import Draft
from metalloid.frontend.outline import Attribute
from metalloid.frontend.tokens import SourceError, Tokens

MEMBER_MARK = "__mtl_bound_"
"""Starts the name of a method that only tells reflection a member's attribute: `__mtl_bound_ROLE__MEMBER`."""


def declaration_around(tokens: Tokens, index: int) -> range:
    """From after the declaration before it to its semicolon, or else to its body."""
    texts, start = tokens.texts, index
    while texts[start - 1] not in (";", "{", "}", ""):
        start = tokens.before(start - 1) + 1
    level = tokens.level(index, tokens.partner.get(tokens.parent[index], tokens.end))
    return range(start, next((token for token in level if texts[token] in (";", "{")), index))


def declared_name(tokens: Tokens, declaration: range) -> int | None:
    """The name of the variable, if it declares one without a value."""
    index = declaration.stop - 1
    while tokens.texts[index] == "]":
        index = tokens.before(index)
    is_variable = tokens.texts[declaration.stop] == ";" and index > declaration.start and tokens.is_name(index)
    return index if is_variable and "=" not in tokens.texts[declaration.start : index] else None


def bind_variables(draft: Draft, bound: list[tuple[Attribute, int]]) -> None:
    """Each gets a value that Clang cannot see through. The passes then put the bound one in its place."""
    tokens, texts = draft.tokens, draft.tokens.texts
    declared = set()
    for declaration, item in {declaration_around(tokens, opener): item for item, opener in bound}.items():
        name = declared_name(tokens, declaration)
        if name is None:
            raise SourceError(item.start, f"[[{item.name}]] here needs a variable that has no value")
        if (tokens.parent[name], texts[name]) in declared:
            draft.erase(declaration.start, declaration.stop)
            continue
        declared.add((tokens.parent[name], texts[name]))
        for token in range(declaration.start, name):
            if texts[token] == "extern":
                draft.replace(token, " ")
        draft.prepend(declaration.stop, f" = ::__mtl::unbound<decltype({draft.spellings[name]})>()")


def mark_members(draft: Draft, bound: list[tuple[Attribute, int]]) -> None:
    """Debug information leaves out a member's attributes, but lists methods. The index is an array's length."""
    tokens, texts = draft.tokens, draft.tokens.texts
    for item, opener in bound:
        declaration = declaration_around(tokens, opener)
        if (name := declared_name(tokens, declaration)) is not None:
            index = "".join(draft.gaps[token].strip("\n") + draft.spellings[token] for token in item.arguments) or "0"
            if item.name == "function_constant":
                index = f"__MTL_IS_ENABLED({index}) != 0"
            draft.append(
                declaration.stop, f" void {MEMBER_MARK}{item.name}__{texts[name]}(char (*)[__MTL_SLOT({index})]);"
            )
        draft.erase(item.start, item.end)
