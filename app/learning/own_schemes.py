"""Schemes that users write: loading one from FILE.py:Class, and catching its mistakes before a run."""

import difflib
import inspect
import sys
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, TypeGuard

from bidspan.protocols.market.critical import Critical
from bidspan.protocols.market.node_state import has_state
from bidspan.protocols.market.scheme import Scheme
from bidspan.protocols.market.traits import traits_of
from bidspan.protocols.market.user_code import describe
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.support.digest import names_in

GENERATED_METHODS = ("__init__", "__repr__", "__eq__", "__hash__")
"""`dataclass` writes these, and they mention every field."""

_METHODS = ("bid", "learn", "share", "update", "initial_state", "choose", "learn_choices")
_ATTRIBUTES = ("choice", "notes", "payments")
_METHOD_BY_ARGUMENT = {"offers": "bid", "bids": "learn"}
_MODULE = "bidspan_scheme"


class SchemeFile(NamedTuple):
    path: Path
    class_name: str


def scheme_file(spec: object) -> SchemeFile | None:
    """The file and the class that FILE.py:Class names; None for any other kind of scheme."""
    if not isinstance(spec, str):
        return None
    if spec.lower().endswith(".py"):  # The class is missing. Loading the file will list those that it has.
        return SchemeFile(Path(spec).expanduser(), "")
    file, _, class_name = spec.rpartition(":")
    if file.lower().endswith(".py"):
        return SchemeFile(Path(file).expanduser(), class_name.strip())
    return None


def load_scheme(file: Path, name: str) -> Scheme:
    """Run the file, and make its class with the default settings.

    Its module cannot be imported afterwards, and so the class travels to the actors by value.
    """
    try:
        source = file.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read the scheme {name} from {file}: {error.strerror}") from None
    module = ModuleType(_MODULE)
    module.__file__ = str(file)
    sys.modules[_MODULE] = module  # Dataclasses look their module up.
    try:
        try:
            exec(compile(source, file, "exec", dont_inherit=True), vars(module))
        except (Exception, SystemExit) as error:
            raise InputError(f"cannot load the scheme {file}:{name}: {describe(error, str(file))}") from error
        return make_scheme(_class_in(module, name))
    finally:
        sys.modules.pop(_MODULE, None)


def _class_in(module: ModuleType, name: str) -> type[Scheme]:
    file = module.__file__
    classes = {
        key: value for key, value in vars(module).items() if is_scheme_class(value) and value is not Scheme
    }
    if name not in classes:
        choices = ", ".join(f"{file}:{key}" for key in classes) or "it has none"
        raise InputError(f"{file} has no subclass {name!r} of bidspan.Scheme; name one: {choices}")
    return classes[name]


def is_scheme_class(value: object) -> TypeGuard[type[Scheme]]:
    return isinstance(value, type) and issubclass(value, Scheme)


def make_scheme(kind: type[Scheme]) -> Scheme:
    try:
        return kind()
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"cannot make the scheme {kind.name} with its default settings: {error}") from error


def require_valid(scheme: Scheme) -> None:
    """Raise InputError for what would be ignored in silence, or fail far from its cause."""
    members = _members_of(scheme)
    if mistake := _misspelt_member(members) or _other_mistake(scheme, members):
        raise InputError(f"scheme {scheme.name} {mistake}")


def require_all_parts_used(scheme: Scheme) -> None:
    """Raise InputError for a method that `learn` would never call."""
    if scheme.choose:
        raise InputError(f"scheme {scheme.name} has `choose`, which only train and dispatch call")
    members = _members_of(scheme)
    if callable(members.get("share")) and not scheme.payments and "share" not in _names_used(members):
        raise InputError(
            f"scheme {scheme.name} has `share` but makes no payments; set payments to 'sum' or 'longest'"
        )


def _members_of(scheme: Scheme) -> dict[str, Any]:
    """All that its classes add to `Scheme`."""
    members: dict[str, Any] = {}
    for kind in reversed(type(scheme).__mro__):
        if kind not in Scheme.__mro__:
            members |= vars(kind)
    return members


def _misspelt_member(members: dict[str, Any]) -> str | None:
    """A complaint about a member that nothing uses, and that resembles a part which the scheme lacks."""
    used = _names_used(members)
    for name, member in members.items():
        if name.startswith("_") or name in used or hasattr(Scheme, name):
            continue
        meant = _part_meant(name, member)
        if meant and meant not in members:
            return f"has {name!r}, which nothing uses; did you mean {meant!r}?"
    return None


def _other_mistake(scheme: Scheme, members: dict[str, Any]) -> str | None:
    has_own_bid = traits_of(scheme).has_own_bid
    if callable(members.get("learn")) and not has_own_bid:
        return "has `learn` but no `bid`, which alone could use the values"
    if scheme.learn_choices and not (scheme.choose and has_state(scheme)):
        return "has `learn_choices`, which needs `choose` and `initial_state`"
    if has_state(scheme) and not (has_own_bid or scheme.choose):
        return "has `initial_state` but no `bid`, which alone could use the state"
    for name, entries in ("bid", "offers"), ("learn", "bids"), ("choose", "jobs"), ("learn_choices", "jobs"):
        if mistake := _mistake_in_arguments(scheme, members, name, entries):
            return mistake
    if isinstance(scheme, Critical) and has_own_bid:
        return "cannot have `bid`: critical's prices are its own"
    if scheme.payments not in (None, "sum", "longest"):
        return f"has payments {scheme.payments!r}; choose None, 'sum' or 'longest'"
    if not isinstance(scheme.notes, int) or scheme.notes < 0:
        return f"has notes {scheme.notes!r}; give their number"
    return None


def _mistake_in_arguments(scheme: Scheme, members: dict[str, Any], name: str, entries: str) -> str | None:
    """`bid` and `learn` take a state if, and only if, the scheme has an `initial_state`."""
    if not inspect.isfunction(members.get(name)):
        return None
    arguments = ["self", entries, "state"] if has_state(scheme) else ["self", entries]
    try:
        inspect.signature(members[name], follow_wrapped=False).bind(*arguments)
    except TypeError:
        reason = "has `initial_state`" if has_state(scheme) else "has no `initial_state`"
        return f"{reason}, so write {name}({', '.join(arguments)})"
    return None


def _part_meant(name: str, member: object) -> str | None:
    """The part of a scheme that this member resembles, by its name or by its argument's."""
    if inspect.isfunction(member):
        candidates = difflib.get_close_matches(name.lower(), _METHODS, cutoff=0.66)
        for argument in inspect.signature(member).parameters:
            if argument in _METHOD_BY_ARGUMENT:
                candidates.append(_METHOD_BY_ARGUMENT[argument])
    else:
        candidates = difflib.get_close_matches(name.lower(), _ATTRIBUTES, cutoff=0.8)
    return candidates[0] if candidates else None


def _names_used(members: dict[str, Any]) -> set[str]:
    used: set[str] = set()
    for name, member in members.items():
        if name not in GENERATED_METHODS:
            used |= _names_used_by(member)
    return used


def _names_used_by(member: Any) -> set[str]:
    """The names that a method or a property mentions."""
    if isinstance(member, property):
        member = member.fget
    elif isinstance(member, cached_property):
        member = member.func
    function = inspect.unwrap(member) if callable(member) or isinstance(member, classmethod) else member
    return set(names_in(function.__code__)) if inspect.isfunction(function) else set()
