import pytest


def cases(always, exhaustive):
    """Parameters for a test: those of every run, and those that `-m exhaustive` adds."""
    rest = (case if isinstance(case, tuple) else (case,) for case in exhaustive if case not in always)
    return [*always, *(pytest.param(*case, marks=pytest.mark.exhaustive) for case in rest)]
