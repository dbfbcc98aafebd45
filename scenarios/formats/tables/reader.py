"""From the sheets of a file to a scenario and an account of how they were read, or to all its questions.

Questions depend on each other's answers. So the file is read again with the likeliest answers until none is
left, which also shows that those answers work.
"""

import textwrap
from collections.abc import Callable
from typing import Generic, NamedTuple

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.node_choice import NodeChoice
from bidspan.scenarios.formats.parsed import Built, ParsedScenario
from bidspan.scenarios.formats.tables.answers import Answers
from bidspan.scenarios.formats.tables.columns import Table, read_table
from bidspan.scenarios.formats.tables.jobs import build_scenario
from bidspan.scenarios.formats.tables.mapped import TableMapping
from bidspan.scenarios.formats.tables.mapping import map_tables
from bidspan.scenarios.formats.tables.questions import Answer, Notes, Question, refusal
from bidspan.scenarios.formats.tables.roles import Kind, Role
from bidspan.scenarios.formats.tables.sheets import Sheet
from bidspan.scenarios.formats.tables.titles import words
from bidspan.scenarios.formats.tables.unnamed_people import trades_of, with_people
from bidspan.scenarios.formats.tables.wording import listed

Build = Callable[[ParsedScenario, NodeChoice | None], Built]
"""Makes the scenario, with the nodes that the user supplied for work, if any."""
_COLUMNS_WIDTH = 50
_MOST_CELLS_TRIED = 400_000
"""The other choices of each question are tried out too, as long as that reads no more cells than this."""
_CELLS_PER_READING = 2_000
"""What a reading costs however small the file is, counted in cells."""
_NEVER_REPLACED = {"after", "time", "machine", "skip", "orders", "machines", "shifts", "holidays"}
"""In the place of these roles, another answer would only hide the mistakes in what the plan needs."""


class _Outcome(NamedTuple, Generic[Built]):
    """In each question, the first choice is the one that was followed. `notes` are from the last reading."""

    scenario: Built | None
    questions: list[Question]
    notes: Notes


class HowRead(str):
    """The account of a reading as text, with its parts for programs."""

    roles: dict[tuple[str | None, str], str]
    """By sheet and title, each column's role. For one that was left out, "left out" and the reason."""
    assumed: list[str]
    left_out: list[str]


def read_sheets(sheets: list[Sheet], answers: Answers, build: Build[Built], remark: str = "") -> Built:
    """Raises QuestionError with all the questions, or InputError with all the mistakes."""
    tables = [read_table(sheet) for sheet in sheets]

    def follow(preferred: set[Answer], given: Answers = answers) -> _Outcome[Built]:
        return _follow(tables, given, preferred, build, remark)

    outcome = follow(set())
    if outcome.scenario is not None and not outcome.questions:
        return outcome.scenario
    cells = _CELLS_PER_READING + sum(len(column.rows) for table in tables for column in table.columns)
    outcome = _with_working_choices(outcome, follow, _MOST_CELLS_TRIED // cells)
    mistakes = list(outcome.notes.mistakes)
    skips = [Answer("column", f"{column.title}=skip") for column in outcome.notes.broken]
    without = answers.overridden_by(Answers.of(column=[skip.value for skip in skips]))
    if skips and follow(set(), without).scenario is not None:
        mistakes[-1] += f"; or to plan without those values, add {' '.join(skip.flag for skip in skips)}"
    raise refusal(outcome.questions, mistakes)


def _follow(
    tables: list[Table], answers: Answers, preferred: set[Answer], build: Build[Built], remark: str
) -> _Outcome[Built]:
    """Answer each question with a `preferred` choice, or else its likeliest, until none is left."""
    asked: dict[Answer, Question] = {}
    while True:
        notes = Notes(answers.assumed)
        scenario = None
        try:
            mapping = map_tables(tables, answers, notes)
            if not notes.questions:
                scenario = _scenario_of(mapping, tables[0].sheet, build, notes, remark)
        except InputError as error:
            if str(error):  # That of `stop_at_mistakes` adds nothing to those noted.
                notes.mistakes[str(error)] = None
        new = [question for question in notes.questions.values() if asked.keys().isdisjoint(question.choices)]
        if not new:
            if scenario is None and not notes.mistakes:
                notes.mistakes |= dict.fromkeys(question.text for question in notes.questions.values())
            return _Outcome(scenario, list(asked.values()), notes)
        for question in new:
            choices = tuple(sorted(question.choices, key=lambda choice: choice not in preferred))
            asked[choices[0]] = question._replace(choices=choices)
            answers = answers.adding(choices[0])


def _scenario_of(
    mapping: TableMapping, sheet: Sheet, build: Build[Built], notes: Notes, remark: str
) -> Built | None:
    """None if that raises further questions. `sheet` is any of the file's."""
    notes.assumed = mapping.answers.assumed
    parsed = build_scenario(mapping, sheet.usual_mark, notes)
    if notes.questions:
        return None
    parsed.how_read = _how_read(mapping, notes, remark)
    parsed.from_workbook = sheet.name is not None
    scenario = build(parsed, mapping.answers.nodes)
    if "held-resources" in notes.assumed or not (trades := trades_of(scenario)):
        return scenario
    notes.say(f"{listed(trades)} {'names' if len(trades) == 1 else 'name'} people, not tools")
    return with_people(scenario, trades, _how_read(mapping, notes, remark))


def _with_working_choices(
    outcome: _Outcome[Built], follow: Callable[[set[Answer]], _Outcome[Built]], tries: int
) -> _Outcome[Built]:
    """Put another answer first if only that one works, and drop the choices that lead to mistakes."""
    for choice in [choice for question in outcome.questions for choice in _second_best(question)][:tries]:
        if outcome.scenario is None and (other := follow({choice})).scenario is not None:
            outcome = other
    if outcome.scenario is None:
        return outcome
    chosen = {question.likeliest for question in outcome.questions}
    questions = []
    for question in outcome.questions:
        others = question.choices[1:]
        if len(others) <= tries:
            tries -= len(others)
            rest = chosen - {question.likeliest}
            others = tuple(choice for choice in others if follow({*rest, choice}).scenario is not None)
        questions.append(question._replace(choices=(question.likeliest, *others)))
    return outcome._replace(questions=questions)


def _second_best(question: Question) -> list[Answer]:
    """What may replace a likeliest answer that fails. The choices after `skip` are mere possibilities."""
    if question.likeliest.value.rpartition("=")[2] in _NEVER_REPLACED:
        return []
    skips = [place for place, choice in enumerate(question.choices) if choice.value.endswith("=skip")]
    return list(question.choices[1 : skips[0] + 1 if skips else None])


def _how_read(mapping: TableMapping, notes: Notes, remark: str) -> HowRead:
    """A table of sheet, column and role, and a line each for what was assumed and what was left out."""
    rows = [("sheet", "column", "role")]
    left_out: dict[str, list[str]] = {}
    roles = {}
    for table in mapping.tables:
        by_role: dict[str, list[str]] = {}
        for column in table.columns:
            role = table.roles[column]
            if role is Role.SKIP and column.kind is Kind.EMPTY:
                continue
            if role is Role.SKIP:
                name = f"{column.sheet}!{column.title}" if table is not mapping.jobs else column.title
                reason = table.reasons.get(column, "skipped")
                left_out.setdefault(reason, []).append(name)
                roles[table.name, column.title] = f"left out: {reason}"
            else:
                roles[table.name, column.title] = role.word
                title = words(column.title)
                is_evident = title == role.word.split() or (role is Role.RESOURCE and title == ["person"])
                by_role.setdefault("as titled" if is_evident else role.word, []).append(column.title)
        for place, (word, titles) in enumerate(by_role.items()):
            first, *more = textwrap.wrap(listed(titles, 12), _COLUMNS_WIDTH)
            rows.append(("" if place else table.name or "", first, word))
            rows += [("", line, "") for line in more]
    lines = _aligned(rows, with_sheets=bool(mapping.jobs.name))
    if remarks := list(filter(None, [*notes.remarks, remark])):
        lines.append(f"assumed: {'; '.join(remarks)}")
    if parts := [f"{listed(titles)} ({reason})" for reason, titles in left_out.items()] + notes.left_out:
        lines.append(f"left out: {'; '.join(parts)}")
    account = HowRead("\n".join(lines))
    account.roles = roles
    account.assumed = remarks
    account.left_out = parts
    return account


def _aligned(rows: list[tuple[str, str, str]], with_sheets: bool) -> list[str]:
    """Lines from rows of a sheet, titles and a role."""
    sheet_width = max(len(sheet) for sheet, _, _ in rows)
    titles_width = max(len(titles) for _, titles, _ in rows)
    lines = []
    for sheet, titles, role in rows:
        line = f"{titles:<{titles_width}}  {role}"
        if with_sheets:
            line = f"{sheet:<{sheet_width}}  {line}"
        lines.append(line.rstrip())
    return lines
