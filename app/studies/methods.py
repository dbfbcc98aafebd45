"""Methods by name, as in `critical:worlds=64:mirror=false`."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import msgspec

from bidspan.baselines import LIST_BASELINES, baseline
from bidspan.learning.api import learn
from bidspan.learning.choices import SCHEMES, choose_scheme
from bidspan.protocols.market.scheme import Scheme
from bidspan.results.result import Result
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.model import Scenario
from bidspan.solving.api import solve

METHODS = (*SCHEMES, "xcs", *LIST_BASELINES, "solve", "cpsat")
_BUDGETS = ("time_limit", "episodes", "iterations")

MethodSpec = str | Scheme | tuple[str | Scheme, Mapping[str, Any]]


class Method(NamedTuple):
    """`keywords` go to the function behind `name`; `label` is what tables show."""

    label: str
    name: str
    keywords: dict[str, Any]

    @property
    def seeded(self) -> bool:
        return self.name not in LIST_BASELINES

    @property
    def on_ray(self) -> bool:
        return self.keywords.get("runtime") == "ray"

    def run(self, scenario: Scenario, seed: int) -> Result:
        return _function(self.name)(scenario, **self.keywords, **({"seed": seed} if self.seeded else {}))


def parse_method(spec: MethodSpec, shared: Mapping[str, Any]) -> Method:
    """The method with its own settings, and those of the `shared` keywords that apply to it.

    A setting that is no keyword of the method's function goes into that function's `settings`.
    """
    chosen, given = _split(spec) if isinstance(spec, str) else spec if isinstance(spec, tuple) else (spec, {})
    if isinstance(chosen, Scheme):
        name, shown = repr(chosen), chosen.name
    elif chosen in METHODS:
        name = shown = chosen
    else:
        raise InputError(f"unknown method {chosen!r}; choose from {', '.join(METHODS)}")
    own = dict(given)
    label = str(own.pop("label", ":".join([shown, *(f"{key}={_text(value)}" for key, value in own.items())])))
    if name in LIST_BASELINES:
        return Method(label, name, _keywords(name, own, {}) | {"method": name})
    keywords = _keywords(name, own, shared)
    if isinstance(chosen, Scheme) or name in SCHEMES:
        choose_scheme(chosen, keywords.get("settings", {}))  # Refuses a bad setting before any run.
    return Method(label, name, keywords if name in ("solve", "cpsat") else {"scheme": chosen} | keywords)


def _keywords(name: str, own: dict[str, Any], shared: Mapping[str, Any]) -> dict[str, Any]:
    accepted = set(inspect.signature(_function(name)).parameters) - {"scenario", "seed", "scheme", "method"}
    keywords = {key: value for key, value in shared.items() if key in accepted and value is not None}
    if any(key in own for key in _BUDGETS):
        keywords = {key: value for key, value in keywords.items() if key not in _BUDGETS}
    if "iterations" in keywords:
        keywords.pop("time_limit", None)
    keywords |= {key: value for key, value in own.items() if key in accepted}
    if settings := {key: value for key, value in own.items() if key not in accepted}:
        if "settings" not in accepted:
            raise InputError(f"the method {name} has no setting {next(iter(settings))!r}")
        keywords["settings"] = settings
    return keywords


def full_length(scheme: str) -> dict[str, Any]:
    """The keywords with which `learn` runs all its episodes, even after it has reached the lower bound."""
    if scheme not in SCHEMES:
        raise InputError(f"unknown scheme {scheme!r}; choose from {', '.join(SCHEMES)}")
    return {"scheme": scheme} | ({"settings": {"stop_at_bound": False}} if scheme == "critical" else {})


def _function(name: str) -> Callable[..., Result]:
    if name == "cpsat":
        from bidspan.cpsat import cpsat

        return cpsat
    return baseline if name in LIST_BASELINES else solve if name == "solve" else learn


def _split(spec: str) -> tuple[str, dict[str, Any]]:
    name, *parts = (part.strip() for part in spec.split(":"))
    own = {}
    for part in parts:
        key, equals, text = part.partition("=")
        if not equals:
            raise InputError(f"in the method {spec!r}, {part!r} should have the form setting=value")
        own[key.strip().replace("-", "_")] = _value(text.strip())
    return name.lower(), own


def _value(text: str) -> Any:
    try:
        return msgspec.json.decode(text.lower(), type=bool | int | float)
    except msgspec.DecodeError:
        return text


def _text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
