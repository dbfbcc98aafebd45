"""From `learn`'s keywords to a scheme, faults and ports, with one clear error for a bad value."""

import dataclasses
import inspect
import math
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, get_args

import msgspec

from bidspan.keywords import without_numpy
from bidspan.learning.identity import methods_digest, settings_of
from bidspan.learning.own_schemes import is_scheme_class, load_scheme, make_scheme, require_valid, scheme_file
from bidspan.protocols.faults import Fault, parse_fault
from bidspan.protocols.market.critical import Critical
from bidspan.protocols.market.scheme import ChoiceName, Scheme
from bidspan.protocols.market.weiss import A1, A2, RandomSearch
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.decoding import decode_text

SCHEMES: dict[str, type[Scheme]] = {
    scheme.name: scheme for scheme in (Critical, A1, A2, Scheme, RandomSearch)
}
MOST_FAILURES = 100

_COMMENT = re.compile(r"(^|\s)#.*")
_PORTS = re.compile(r"\s*(?P<first>\d+)(?:\s*-\s*(?P<last>\d+))?\s*")


def choose_scheme(spec: str | Scheme | type[Scheme], settings: Mapping[str, Any]) -> Scheme:
    """A built-in scheme's name, FILE.py:Class, a class or an object; with these settings changed."""
    scheme = _find_scheme(spec)
    require_valid(scheme)
    declared = {field.name: field.type for field in dataclasses.fields(scheme)}
    if unknown := settings.keys() - declared.keys():
        known = ", ".join(declared)
        raise InputError(f"scheme {scheme.name} has no setting {min(unknown)!r}; it has {known}")
    _require_choice(scheme, settings.get("choice", scheme.choice))
    changes = {
        name: _converted(name, value, getattr(scheme, name), declared[name])
        for name, value in settings.items()
    }
    try:
        return dataclasses.replace(scheme, **changes)
    except Exception as error:  # A user's `__post_init__` may raise anything.
        raise InputError(f"scheme {scheme.name} refuses its settings: {error}") from error


def scheme_keywords(scheme: Scheme) -> dict[str, Any]:
    """What a result's provenance records of its scheme. Of a user's own, that includes a digest."""
    keywords = {"scheme": scheme.name, "settings": settings_of(scheme)}
    if SCHEMES.get(scheme.name) is type(scheme):
        return keywords
    return keywords | {"own_scheme": methods_digest(scheme)}


def _find_scheme(spec: str | Scheme | type[Scheme]) -> Scheme:
    if isinstance(spec, Scheme):
        return spec
    if is_scheme_class(spec):
        return make_scheme(spec)
    if in_file := scheme_file(spec):
        return load_scheme(in_file.path, in_file.class_name)
    if isinstance(spec, str) and spec in SCHEMES:
        return SCHEMES[spec]()
    raise InputError(f"unknown scheme {spec!r}; choose from {', '.join(SCHEMES)}, xcs, or FILE.py:Class")


def _require_choice(scheme: Scheme, choice: Any) -> None:
    names = get_args(ChoiceName)
    if choice not in names:
        raise InputError(f"unknown choice {choice!r} for {scheme.name}; choose from {', '.join(names)}")
    if isinstance(scheme, Critical) and choice != scheme.choice:
        raise InputError(
            f"the {scheme.name} scheme always bids with look-ahead; choice is for the other schemes"
        )


def _converted(name: str, value: Any, default: Any, declared: Any) -> Any:
    """A setting's value in the type of its default. A whole number stands for any, unless declared as int."""
    value = without_numpy(value)
    default = without_numpy(default)
    if callable(default) and callable(value):
        return value
    kind: Any = type(default)
    wanted = f"a value like {default}"
    if default is None:
        if not isinstance(value, str):
            return value
        kind = _simple_types(declared)
        wanted = f"a value of type {inspect.formatannotation(declared)}"
    elif kind is int and "float" in str(declared):
        kind = int | float
    try:
        value = msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError:
        raise InputError(f"setting {name} needs {wanted}, not {value!r}") from None
    if isinstance(value, float) and not math.isfinite(value):
        raise InputError(f"setting {name} must be finite")
    return value


def _simple_types(declared: Any) -> Any:
    """The union of None and those types in an annotation that `--set` can give. It may be a string."""
    named = re.findall(r"\w+", str(declared))
    union: Any = type(None)
    for kind in bool, int, float, str:
        if kind.__name__ in named:
            union |= kind
    return union


def read_faults(faults: Iterable[str | Fault] | str, file: str | Path | None) -> list[Fault]:
    """The given faults and those in the file: one a line, with `#` before a comment."""
    specs = [faults] if isinstance(faults, str) else list(faults)
    if file is not None:
        content, _ = decode_text(Path(file).read_bytes(), encoding=None)
        for line in content.splitlines():
            if text := _COMMENT.sub("", line).strip():
                specs.append(text)
    return [spec if isinstance(spec, Fault) else parse_fault(spec) for spec in specs]


def read_ports(given: str | range | None) -> range | None:
    """The ports on which actors may listen, from FIRST-LAST; by default from BIDSPAN_PORTS, or else any."""
    if given is None:
        given = os.environ.get("BIDSPAN_PORTS")
        if not given:
            return None
    ports = given
    if match := _PORTS.fullmatch(str(given)):
        ports = range(int(match["first"]), int(match["last"] or match["first"]) + 1)
    if isinstance(ports, range) and len(ports) > 0 and 0 < ports[0] <= ports[-1] < 65536:
        return ports
    raise InputError(f"ports {given!r} are not FIRST-LAST from 1 to 65535, such as 20000-20099")
