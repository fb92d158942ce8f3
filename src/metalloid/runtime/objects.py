"""The table of objects that a launch takes, as a flat list of words."""

OBJECT_WORDS = 3
"""Each object is an address, a readable length and a writable length."""


def set_object(objects: list[int], position: int, address: int, readable: int, writable: int) -> None:
    objects[position * OBJECT_WORDS : (position + 1) * OBJECT_WORDS] = address, readable, writable
