"""Text and JSON, which carry several formats each, with their parsers' errors put into our words."""

import math
import re
from typing import Any, TypeVar

import msgspec

from bidspan.scenarios.errors import InputError

Shape = TypeVar("Shape")


def decode_text(content: bytes) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line} is not UTF-8 text; save the file as UTF-8") from None


def to_number(text: str, what: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{what} is {text[:40]!r}, which is not a number")
    return number


def decode_json(text: str, shape: type[Shape]) -> Shape:
    try:
        return msgspec.json.decode(text, type=shape)
    except msgspec.ValidationError as error:
        raise InputError(_plain(error)) from None
    except msgspec.DecodeError as error:
        raise InputError(f"not valid JSON: {_with_line(str(error), text)}") from None
    except RecursionError:
        raise InputError("the JSON is nested too deeply") from None


def convert_json(value: Any, shape: type[Shape]) -> Shape:
    """As `decode_json`, from Python's own lists and dicts. NumPy's numbers and arrays are welcome too."""
    try:
        return msgspec.convert(msgspec.to_builtins(value, enc_hook=lambda array: array.tolist()), shape)
    except (msgspec.ValidationError, AttributeError, TypeError) as error:
        raise InputError(_plain(error)) from None


def _plain(error: Exception) -> str:
    return (
        str(error)
        .replace("Object contains unknown field", "unknown key")
        .replace("Object missing required field", "missing key")
        .replace("Expected", "expected")
        .replace(" - at `$.", " at `")
    )


def _with_line(message: str, text: str) -> str:
    def line(match: re.Match[str]) -> str:
        return "(line {})".format(text.encode().count(b"\n", 0, int(match[1])) + 1)

    return re.sub(r"\(byte (\d+)\)", line, message.removeprefix("JSON is malformed: "))
