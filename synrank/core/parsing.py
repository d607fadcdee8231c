"""Parsing and validation of user input, with errors that name the field and the remedy."""

import re
from typing import Any

import msgspec
import msgspec.inspect

from synrank.core import limits
from synrank.core.errors import InvalidInputError

_BOM = b"\xef\xbb\xbf"


def convert_value[T](value: object, target_type: type[T], *, from_strings: bool = False) -> T:
    """Validate `value` and convert it to `target_type`. `from_strings` coerces strings, as query parameters need."""
    try:
        return msgspec.convert(value, target_type, strict=not from_strings)
    except msgspec.ValidationError as error:
        raise _translate_validation_error(str(error), target_type) from error


def decode_json[T](data: bytes, target_type: type[T]) -> T:
    """Decode JSON `data` directly into `target_type`, so that a mistyped body is rejected before it is materialized."""
    try:
        return msgspec.json.decode(data.removeprefix(_BOM), type=target_type)
    except msgspec.ValidationError as error:
        raise _translate_validation_error(str(error), target_type) from error
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InvalidInputError(f"The body is not valid UTF-8 JSON: {error}.") from error


def parse_json(data: bytes | str, subject: str = "The body") -> Any:
    """Decode JSON `data` without a schema. `subject` names the input in errors."""
    try:
        return msgspec.json.decode(data.removeprefix(_BOM) if isinstance(data, bytes) else data)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InvalidInputError(f"{subject} is not valid UTF-8 JSON: {error}.") from error
    except RecursionError as error:
        raise InvalidInputError(f"{subject} is nested more than {limits.MAX_NESTING_DEPTH} levels deep.") from error


def _translate_validation_error(message: str, target_type: Any) -> InvalidInputError:
    """Convert msgspec's validation `message` to an error that names the field and the remedy."""
    reason, _, location = message.partition(" - at ")
    path = location.rpartition("$")[2].strip(".`")
    type_info = msgspec.inspect.type_info(target_type)
    fields = {field.encode_name: field.type for field in getattr(type_info, "fields", ())}
    field_match = re.search(r"(unknown|required) field `(.*)`", reason)
    if field_match and field_match[1] == "unknown" and not path:
        return InvalidInputError(
            f"Unknown field {field_match[2][:80]!r}. Use: {', '.join(fields)}.", field_match[2][:80]
        )
    if field_match and not path:
        path, reason = field_match[2], "This field is required"
    field_schema = getattr(fields.get(re.split(r"[.\[]", path)[0]), "extra_json_schema", None) or {}
    if path:
        remedy = field_schema.get("description", "")
    elif fields:
        remedy = f"Its fields are: {', '.join(fields)}."
    else:
        remedy = ""
    return InvalidInputError(f"{path or 'The request'}: {reason[:200]}. {remedy}".strip(), path or None)


JSON_COMPLEXITY_LIMITS = f"{limits.MAX_JSON_CONTAINERS:,} objects and arrays, and {limits.MAX_JSON_VALUES:,} values"


def is_too_complex(text: str | bytes) -> bool:
    """Return whether the JSON `text` may exceed `JSON_COMPLEXITY_LIMITS`, by counting brackets and commas."""
    if len(text) <= limits.MAX_JSON_CONTAINERS:
        return False
    brace_count, bracket_count, comma_count = (
        map(text.count, "{[,") if isinstance(text, str) else map(text.count, b"{[,")
    )
    return brace_count + bracket_count > limits.MAX_JSON_CONTAINERS or comma_count > limits.MAX_JSON_VALUES
