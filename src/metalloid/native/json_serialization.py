"""What `NSJSONSerialization` does."""

import json
from typing import Any

from metalloid.errors import Error
from metalloid.native import values

_PRETTY, _SORTED, _FRAGMENTS = 1, 2, 4
_CORRUPT = 3840


def read_json(data: bytes, options: int) -> Any:
    """The value, or an error."""
    try:
        value = json.loads(data, parse_constant=int)  # That refuses NaN and Infinity, which are not JSON.
    except (ValueError, RecursionError) as error:
        return values.new_error("NSCocoaErrorDomain", _CORRUPT, f"the data is not JSON: {error}")
    if not (isinstance(value, list | dict) or options & _FRAGMENTS):
        return values.new_error("NSCocoaErrorDomain", _CORRUPT, "the JSON is neither an array nor an object")
    return values.Foreign(values.boxed(value))


def write_json(value: Any, options: int) -> bytes:
    layout: dict[str, Any] = {"indent": 2, "separators": (",", " : ")} if options & _PRETTY else {"separators": ",:"}
    try:
        return json.dumps(
            value, ensure_ascii=False, allow_nan=False, sort_keys=bool(options & _SORTED), **layout
        ).encode()
    except (TypeError, ValueError) as error:
        raise Error(f"the object cannot be written as JSON: {error}") from None
