"""What the user has said about a file: in options, and on its sheet of settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.cells import unguard
from bidspan.scenarios.formats.node_choice import NodeChoice
from bidspan.scenarios.formats.tables.amounts import plain_amount
from bidspan.scenarios.formats.tables.columns import Column
from bidspan.scenarios.formats.tables.questions import Answer, Notes
from bidspan.scenarios.formats.tables.roles import Role, SheetRole
from bidspan.scenarios.formats.tables.sheets import Sheet
from bidspan.scenarios.formats.tables.titles import NODE_MARK, meaning_of, words
from bidspan.scenarios.formats.tables.wording import option_items
from bidspan.scenarios.support.names import suggestion

ColumnRoles = Mapping[str, str] | Sequence[str] | str
"""Roles by title, or texts such as "Cell=machine"."""

_CHOICES = (
    ("per-piece", "per-job"),
    ("stages", "alternatives"),
    ("in-sequence", "independent"),
    ("day-first", "month-first"),
    ("decimal-point", "decimal-comma"),
    ("hours-minutes", "minutes-seconds"),
    ("wait-before", "wait-after"),
    ("summaries", "no-summaries"),
    ("by-speed", "own-times"),
    ("days-per-job", "days-per-piece"),
    ("extra-shifts", "only-shifts"),
    ("extra-links", "only-links"),
    *((word,) for word in ("one-at-a-time", "plain-numbers", "listed-order", "no-nodes", "finish-to-start")),
    *((word,) for word in ("elapsed-lags", "free-while-elapsed", "held-resources")),
)
_WORDS = [word for choice in _CHOICES for word in choice]
VALUED = ("start", "unit", "zone", "day", "week", "shifts")
"""The assumptions that take a value. Any other name with a value is a resource with its capacity."""
_SETTINGS = (*VALUED, "objective", "bandwidth", "family", "assume", "column", "skip", "nodes")
_REPEATABLE = ("shifts", "family", "assume", "column", "skip")
WRITTEN_BY_BIDSPAN = ["alternatives", "independent", "listed-order"]
"""The setting `assume` begins so in a workbook from `convert`, whose times and resources are final."""
_ROLES = {role.word: role for role in Role}


@dataclass(frozen=True)
class Answers:
    roles: dict[str, str] = field(default_factory=dict)
    """By the name of a column or a sheet. `Orders!Due` is a column of one sheet. The last that fits wins."""
    assumed: dict[str, str] = field(default_factory=dict)
    nodes: NodeChoice | None = None
    form: dict[str, Any] = field(default_factory=dict)
    """The settings that are keys of the JSON form."""

    @staticmethod
    def of(
        nodes: NodeChoice | None = None,
        skip: str | Sequence[str] = (),
        assume: str | Sequence[str] = (),
        column: ColumnRoles = (),
    ) -> "Answers":
        roles = dict.fromkeys(option_items(skip), "skip") | _roles(column)
        return Answers(roles, _assumptions(option_items(assume)), nodes)

    def overridden_by(self, other: "Answers") -> "Answers":
        settled = {word for choice in _CHOICES if other.assumed.keys() & choice for word in choice}
        assumed = {name: value for name, value in self.assumed.items() if name not in settled}
        roles = {name: role for name, role in self.roles.items() if name not in other.roles}
        nodes = self.nodes if other.nodes is None else other.nodes
        return Answers(roles | other.roles, assumed | other.assumed, nodes, self.form | other.form)

    def adding(self, answer: Answer) -> "Answers":
        keywords: dict[str, Any] = {
            answer.option: answer.value if answer.option == "nodes" else [answer.value]
        }
        return self.overridden_by(Answers.of(**keywords))

    @property
    def capacities(self) -> dict[str, str]:
        return {name: value for name, value in self.assumed.items() if value and name not in VALUED}


def role_named(word: str) -> Role | None:
    """The role of this name, or of a title such as `duration`."""
    role = meaning_of(word).sure_role
    return _ROLES.get(word, None if role is Role.SKIP else role)


def columns_named(name: str, columns: Sequence[Column]) -> list[Column]:
    """The columns with that very title, or else with its words."""
    exact = [c for c in columns if name in (c.title, c.title.removesuffix(NODE_MARK), f"{c.sheet}!{c.title}")]
    wanted = words(name)
    return exact or [column for column in columns if wanted and words(column.title) == wanted]


def _roles(given: ColumnRoles) -> dict[str, str]:
    if isinstance(given, Mapping):
        given = [f"{title}={role}" for title, role in given.items()]
    roles = {}
    known = [*_ROLES, *(role.value for role in SheetRole)]
    for text in [given] if isinstance(given, str) else given:
        title, _, role = text.rpartition("=")
        word = " ".join(words(role))
        if not title.strip():
            raise InputError(f"--column takes TITLE=ROLE, as in Cell=machine; not {text!r}")
        if word not in known and role_named(word) is None:
            hint = suggestion(word, known) or f"; choose from {', '.join(_ROLES)}"
            raise InputError(f"--column: there is no role {role!r}{hint}")
        roles[title.strip()] = word
    return roles


def _assumptions(items: Sequence[str]) -> dict[str, str]:
    assumed = {}
    for item in items:
        name, equals, value = map(str.strip, item.partition("="))
        word = name.casefold().replace(" ", "-")
        if not value and (equals or word not in _WORDS):
            hint = suggestion(word, _WORDS) or f"; choose from {', '.join(_WORDS)}"
            raise InputError(f"cannot assume {item!r}{hint}")
        assumed[word if not value or word in VALUED else name] = value
    for choice in _CHOICES:
        if len(choice) > 1 and assumed.keys() >= set(choice):
            raise InputError(f"cannot assume both {' and '.join(choice)}")
    return assumed


def with_settings(given: Answers, sheet: Sheet, notes: Notes) -> Answers:
    """The answers on a sheet of settings, overridden by those `given`. Each row has a name and a value."""
    rows = list(sheet.below(-1))
    left = min((at for row in rows for at, cell in enumerate(row) if _setting(cell) in _SETTINGS), default=0)
    values: dict[str, list[str]] = {}
    for number, row in enumerate(rows, 1):
        name, value = (unguard(cell.strip()) for cell in [*row[left:], "", ""][:2])
        if not value or value.casefold() == "value":
            continue
        place = f"sheet {sheet.name!r}, row {number}"
        setting = _setting(name)
        if setting in _SETTINGS:
            so_far = values.setdefault(setting, [])
            if so_far and setting not in _REPEATABLE and value != so_far[0]:
                notes.add(f"{place}: {name!r} is set above, to {so_far[0]!r}")
            so_far.append(value)
        elif given.roles.get(name) == "skip":
            others = {title: role for title, role in given.roles.items() if title != name}
            given = replace(given, roles=others)
            notes.left_out.append(f"setting {name!r} (skipped)")
        else:
            hint = suggestion(name, _SETTINGS) or f"; the settings are {', '.join(_SETTINGS)}"
            skip = Answer("column", f"{name or sheet.name}=skip", Role.SKIP.meaning)
            notes.ask(f"{place}: unknown setting {name[:40]!r}{hint}", [skip], sheet.name)
    return _from_settings(values).overridden_by(given)


def _from_settings(values: dict[str, list[str]]) -> Answers:
    """`values` has, for each setting, the value in each of its rows."""

    def items(setting: str) -> list[str]:
        return [item for text in values.get(setting, ()) for item in option_items(text)]

    assume = items("assume")
    if assume[: len(WRITTEN_BY_BIDSPAN)] == WRITTEN_BY_BIDSPAN:
        assume += ["own-times", "held-resources"]
    for name in VALUED:
        if name in values:
            assume.append(f"{name}={'; '.join(values[name]) if name == 'shifts' else values[name][0]}")
    form: dict[str, Any] = {}
    if "family" in values:
        form["families"] = values["family"]
    if "objective" in values:
        form["objective"] = values["objective"][0].casefold()
    if "bandwidth" in values:
        form["bandwidth"] = plain_amount(values["bandwidth"][0]) or values["bandwidth"][0]
    nodes = values["nodes"][0] if "nodes" in values else None
    return replace(Answers.of(nodes, items("skip"), assume, values.get("column", ())), form=form)


def _setting(name: str) -> str:
    key = "".join(words(name))
    return {"startdate": "start", "timeunit": "unit", "columns": "column"}.get(key, key)
