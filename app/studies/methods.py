"""Methods by name, as in `critical:worlds=64:mirror=false`."""

import hashlib
import inspect
import re
import secrets
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from numbers import Number
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from bidspan.baselines import LIST_BASELINES, baseline
from bidspan.learning.api import learn
from bidspan.learning.choices import SCHEMES, choose_scheme
from bidspan.learning.identity import scheme_digest, settings_of, support_digest
from bidspan.online.dispatching import dispatch
from bidspan.online.own_schemes import online_scheme
from bidspan.online.training import train
from bidspan.protocols.market.critical import Critical
from bidspan.protocols.market.scheme import Scheme
from bidspan.protocols.market.user_code import own_classes
from bidspan.protocols.online.policies import SCHEME
from bidspan.protocols.online.rules import RULES
from bidspan.results.result import Result
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.result.policy import Policy
from bidspan.scenarios.scenario import Scenario
from bidspan.scenarios.support.digest import content_digest
from bidspan.solving.api import solve
from bidspan.studies.online_methods import checked_dispatch_keywords, train_and_dispatch, training_scenarios

METHODS = (*SCHEMES, "xcs", *LIST_BASELINES, "solve", "cpsat", "train", "dispatch")
_RULE_NAMES = [rule for rule in RULES if rule not in METHODS]
"""The rules that need no `dispatch:rule=`. By itself, "edd" is the list baseline."""
_CLASS_IN_FILE = re.compile(r"(?!.*:\s*scheme\s*=).+?\.py:\w+(?=:|$)")
_BETWEEN_SETTINGS = re.compile(r"(?<!\.py):")
"""A colon, unless it is that of FILE.py:Class."""
_POLICY_FILE = re.compile(r"[^=]+?\.json(?=:|$)")
_BUDGETS = ("time_limit", "episodes", "iterations")
_INPUT_FILES = ("rules", "fault_file", "start", "states")
_SET_BY_STUDIES = {"scenario", "scenarios", "seed", "scheme", "method", "out"}

MethodSpec = str | Scheme | Policy | tuple[str | Scheme | Policy, Mapping[str, Any]]


class LabelledMethod(NamedTuple):
    """`keywords` go to the function behind `name`; `label` is what tables show.

    `code` is a digest of a scheme of the user's own, so that a kept run is not taken for one of other code.
    """

    label: str
    name: str
    keywords: dict[str, Any]
    code: str = ""

    @property
    def scheme(self) -> Scheme | None:
        """The bidding scheme with its settings, if it is one."""
        if "scheme" not in self.keywords or self.name == "xcs" or self.online:
            return None
        return choose_scheme(self.keywords["scheme"], self.keywords.get("settings", {}))

    @property
    def identity(self) -> list[Any]:
        """Every keyword counts by its contents, and one that names an input file by that file's."""
        keywords = {
            key: _keyword_digest(key, value)
            for key, value in self.keywords.items()
            if not isinstance(value, Scheme)  # That is in `code`.
        }
        return [self.name, keywords, self.code]

    @property
    def seeded(self) -> bool:
        return self.name not in LIST_BASELINES

    @property
    def online(self) -> bool:
        """Whether it decides as the work arrives. Any other method makes a plan, and knows all orders."""
        return self.name in ("train", "dispatch")

    def varies_by_seed(self, scenario: Scenario) -> bool:
        if scenario.uncertainty is not None:
            return True
        return self.seeded and (self.name != "dispatch" or "scheme" in self.keywords)

    @property
    def on_ray(self) -> bool:
        return self.keywords.get("runtime") == "ray"

    @property
    def recorded_keywords(self) -> dict[str, Any]:
        """For study.json. A policy appears as the start of its digest, and scenarios by their names."""
        keywords = dict(self.keywords)
        if "policy" in keywords:
            keywords["policy"] = _text(keywords["policy"])
        if "on" in keywords:
            keywords["on"] = [scenario.name for scenario in keywords["on"]]
        return keywords

    def with_keywords(self, **keywords: Any) -> "LabelledMethod":
        return self._replace(keywords=self.keywords | keywords)

    def run(self, scenario: Scenario, seed: int) -> Result:
        function = train_and_dispatch if self.name == "train" else _function(self.name)
        if self.seeded:
            return function(scenario, **self.keywords, seed=seed)
        return function(scenario, **self.keywords)


def parse_methods(specs: str | Iterable[MethodSpec], shared: Mapping[str, Any]) -> list[LabelledMethod]:
    """Schemes that would share a label add to it the settings in which they differ."""
    if isinstance(specs, str):
        specs = specs.split(",")
    methods = [parse_method(spec, shared) for spec in specs]
    labelled = []
    for method in methods:
        namesakes = [_settings(other) for other in methods if other.label == method.label]
        differing = {}
        for key, value in _settings(method).items():
            if any(other.get(key) != value for other in namesakes):
                differing[key] = value
        labelled.append(method._replace(label=_label(method.label, differing)))
    labels = {method.label for method in labelled}
    if not labelled or len(labels) < len(labelled):
        raise InputError("name at least one method, and each only once, or tell them apart by a label")
    return labelled


def parse_method(spec: MethodSpec, shared: Mapping[str, Any]) -> LabelledMethod:
    """The method with its own settings, and those of the `shared` keywords that apply to it.

    A setting that is no keyword of the method's function goes into that function's `settings`.
    """
    chosen, given = _method_and_settings(spec)
    if "objective" in given:
        raise InputError("all methods of a study have the same objective; in `compare`, --objective sets it")
    if isinstance(chosen, Policy) or chosen == "dispatch" or _names_rule_or_policy(chosen):
        return _dispatch_method(chosen, dict(given))
    code = ""
    if isinstance(chosen, str) and _CLASS_IN_FILE.fullmatch(chosen):
        # It is loaded once, here, so that all runs have the same code.
        loaded = choose_scheme(chosen, {})
        code = _file_digest(chosen)
        chosen = loaded
    if isinstance(chosen, type):
        chosen = choose_scheme(chosen, {})
    if isinstance(chosen, Scheme):
        name = f"scheme {chosen.name}"
        shown = chosen.name
        code += _code_digest(chosen)
    elif chosen in METHODS:
        name = chosen
        shown = chosen
    else:
        raise InputError(
            f"unknown method {chosen!r}; choose from {', '.join(METHODS)}, FILE.py:Class, "
            f"a policy's FILE.json, or a rule: {', '.join(_RULE_NAMES)}"
        )
    own = dict(given)
    label = str(own.pop("label", None) or _label(shown, own))
    if name in LIST_BASELINES:
        return LabelledMethod(label, name, _keywords(name, own, {}) | {"method": name})
    if name == "train":
        others = {"on": training_scenarios(own.pop("on"))} if "on" in own else {}
        scheme, code = _online_scheme(own)
        return LabelledMethod(label, name, _keywords(name, own, shared) | others | scheme, code)
    keywords = _keywords(name, own, shared)
    if isinstance(chosen, Scheme) or name in SCHEMES:
        choose_scheme(chosen, keywords.get("settings", {}))  # Refuses a bad setting before any run.
    if name not in ("solve", "cpsat"):
        keywords = {"scheme": chosen, **keywords}
    return LabelledMethod(label, name, keywords, code)


def _names_rule_or_policy(chosen: object) -> bool:
    return isinstance(chosen, str) and (chosen in _RULE_NAMES or chosen.endswith(".json"))


def _dispatch_method(chosen: Any, own: dict[str, Any]) -> LabelledMethod:
    """For "dispatch" with its settings, a rule's name, a policy's file, or a `Policy`."""
    label = own.pop("label", None)
    if isinstance(chosen, Policy):
        label = label or f"policy {_text(chosen)}"
        own["policy"] = chosen
    elif chosen == "dispatch":
        label = label or _label(chosen, own)
    else:
        keyword = "rule" if chosen in _RULE_NAMES else "policy"
        if keyword in own:
            raise InputError(f"the method {chosen} is a {keyword} already; leave out `{keyword}=`")
        label = label or chosen
        own[keyword] = chosen
    scheme, code = _online_scheme(own)
    keywords = checked_dispatch_keywords(_keywords("dispatch", own, {}) | scheme)
    return LabelledMethod(str(label), "dispatch", keywords, code)


def _online_scheme(own: dict[str, Any]) -> tuple[dict[str, Scheme], str]:
    """Take a user's `scheme` out of the settings of `train` or `dispatch`: its keyword, and its `code`."""
    spec = own.pop("scheme", SCHEME)
    if spec == SCHEME:
        return {}, ""
    scheme = online_scheme(spec, {})
    return {"scheme": scheme}, _file_digest(spec) + _code_digest(scheme)


def _file_digest(spec: object) -> str:
    """Of the file in FILE.py:Class. Any other way to give a scheme has none."""
    if not (isinstance(spec, str) and _CLASS_IN_FILE.fullmatch(spec)):
        return ""
    file_name, _, _ = spec.rpartition(":")
    return hashlib.sha256(Path(file_name).expanduser().read_bytes()).hexdigest()


def _method_and_settings(spec: MethodSpec) -> tuple[str | Scheme | Policy, Mapping[str, Any]]:
    if isinstance(spec, str):
        return _split(spec)
    if isinstance(spec, tuple):
        return spec
    return spec, {}


def _settings(method: LabelledMethod) -> dict[str, str]:
    scheme = method.scheme
    return {name: _text(value) for name, value in settings_of(scheme).items()} if scheme else {}


def _label(name: str, settings: Mapping[str, Any]) -> str:
    return ":".join([name, *(f"{key}={_text(value)}" for key, value in settings.items())])


def _code_digest(scheme: Scheme) -> str:
    """A digest of the scheme's contents, of the code that it uses, and of the files of its classes."""
    digest = hashlib.sha256(_or_unique(scheme_digest(scheme)).encode())
    digest.update(str(support_digest(scheme)).encode())
    for kind in own_classes(scheme):
        with suppress(OSError, TypeError):  # A notebook has no file.
            digest.update(Path(inspect.getfile(kind)).read_bytes())
    return digest.hexdigest()


def _keyword_digest(key: str, value: Any) -> str:
    if key in _INPUT_FILES and isinstance(value, str | Path):
        with suppress(OSError):  # The run itself reports a missing file.
            value = (Path(value, "result.json") if Path(value).is_dir() else Path(value)).read_bytes()
    if key == "on":
        value = [scenario.fingerprint for scenario in value]
    return _or_unique(content_digest(value))


def _or_unique(digest: str | None) -> str:
    """What cannot be read may have changed, so it gets a digest that no kept run has."""
    return digest or secrets.token_hex()


def _keywords(name: str, own: dict[str, Any], shared: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords for the method's function. A budget of its `own` replaces all the `shared` budgets."""
    accepted = set(inspect.signature(_function(name)).parameters) - _SET_BY_STUDIES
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


def full_length(specs: str | Iterable[MethodSpec]) -> list[LabelledMethod]:
    """Bidding schemes that run all their episodes, even after they have reached the lower bound."""
    methods = parse_methods(specs, {})
    for method in methods:
        scheme = method.scheme
        if scheme is None:
            raise InputError(
                f"unknown scheme {method.name!r}; choose from {', '.join(SCHEMES)}, FILE.py:Class"
            )
        if extra := method.keywords.keys() - {"scheme", "settings"}:
            raise InputError(f"the study sets {min(extra)} for all schemes; leave it out of {method.label!r}")
        if isinstance(scheme, Critical):
            method.keywords["settings"] = method.keywords.get("settings", {}) | {"stop_at_bound": False}
    return methods


def _function(name: str) -> Callable[..., Result]:
    if name == "cpsat":
        from bidspan.cpsat import cpsat

        return cpsat
    if name in LIST_BASELINES:
        return baseline
    functions: dict[str, Callable[..., Result]] = {"solve": solve, "train": train, "dispatch": dispatch}
    return functions.get(name, learn)


def _split(spec: str) -> tuple[str, dict[str, Any]]:
    """The name and the settings in a text such as "a2:alpha=0.5" or "mine.py:Mine:rate=0.1"."""
    text = spec.strip()
    file = _CLASS_IN_FILE.match(text) or _POLICY_FILE.match(text)
    if file:
        name = file[0]
        _, *parts = _BETWEEN_SETTINGS.split(text.removeprefix(name))
    else:
        name, *parts = _BETWEEN_SETTINGS.split(text)
        name = name.strip().lower()
    own = {}
    for part in parts:
        key, equals, value = part.partition("=")
        if not equals:
            raise InputError(f"in the method {spec!r}, {part.strip()!r} should have the form setting=value")
        own[key.strip().replace("-", "_")] = _value(value.strip())
    return name, own


def _value(text: str) -> Any:
    """A number, true or false as such, and anything else as text."""
    try:
        return msgspec.json.decode(text.lower(), type=bool | int | float)
    except msgspec.DecodeError:
        return text


def _text(value: Any) -> str:
    """A value for a label. An array or an object is shown by the start of its digest, as in `#3fa91c07`."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, type) and issubclass(value, Scheme):
        return value.__name__
    if _prints_in_full(value):
        return str(value)
    return "#" + _or_unique(content_digest(value))[:8]


def _prints_in_full(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_prints_in_full, value))
    return value is None or isinstance(value, str | Number | Path)
