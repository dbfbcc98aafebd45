"""Decoding text and JSON, which several formats share, with their parsers' errors put into our words."""

import math
import re
from typing import Any, TypeVar

import msgspec

from bidspan.scenarios.errors import InputError

Shape = TypeVar("Shape")


def decode_text(content: bytes, encoding: str | None) -> tuple[str, str]:
    """The text and its encoding: as given, or by its byte order mark, or else UTF-8, or else Excel's."""
    if encoding is None:
        from bs4.dammit import UnicodeDammit

        decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252", "iso-8859-1"])
        return decoded.unicode_markup or "", str(decoded.original_encoding)
    try:
        return content.decode(encoding).removeprefix("\ufeff"), encoding
    except LookupError:
        raise InputError(
            f"unknown encoding {encoding!r}; try one such as utf-8, cp1250 or shift_jis"
        ) from None
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(f"line {line} is not {encoding} text; name its encoding with --encoding") from None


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
