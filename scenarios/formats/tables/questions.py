"""Questions about a table, and the notes that are taken while it is read."""

import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.tables.amounts import Report
from bidspan.scenarios.formats.tables.columns import Column
from bidspan.scenarios.formats.tables.sheets import BROKEN
from bidspan.scenarios.support.names import suggestion

_MOST_MISTAKES = 20


class Answer(NamedTuple):
    """`option` is "column", "assume" or "nodes": a keyword of `read`, and a flag of the commands."""

    option: str
    value: str
    meaning: str = ""

    @property
    def flag(self) -> str:
        """As it can be typed into a shell. Double quotes, where they do, work on Windows too."""
        quoted = shlex.quote(self.value)
        if quoted != self.value and set(self.value).isdisjoint('"$`\\!'):
            quoted = f'"{self.value}"'
        return f"--{self.option} {quoted}"


class Question(NamedTuple):
    """The likeliest of the `choices` comes first. `sheet` and `column` are None where it concerns none."""

    text: str
    choices: tuple[Answer, ...]
    sheet: str | None = None
    column: str | None = None

    @property
    def likeliest(self) -> Answer:
        return self.choices[0]


class QuestionError(InputError):
    """A table could mean several things. `mistakes` are those that remain with the likeliest answers."""

    questions: Sequence[Question] = ()
    mistakes: Sequence[str] = ()

    @property
    def line(self) -> str:
        """The likeliest answers, to add to the command."""
        return " ".join(question.likeliest.flag for question in self.questions)

    @property
    def keywords(self) -> dict[str, Any]:
        """The likeliest answers, as keywords for `read`."""
        keywords: dict[str, Any] = {}
        for option, value, _ in (question.likeliest for question in self.questions):
            keywords[option] = value if option == "nodes" else [*keywords.get(option, ()), value]
        return keywords


def refusal(questions: Sequence[Question], mistakes: Sequence[str]) -> InputError:
    """One error for all that keeps a file from being read."""
    if not questions:
        return InputError(
            mistakes[0] if len(mistakes) == 1 else "\n  ".join(["several things to mend:", *mistakes])
        )
    error = QuestionError()
    error.questions = questions
    error.mistakes = mistakes
    lines = ["one question:" if len(questions) == 1 else f"{len(questions)} questions:"]
    for question in questions:
        width = max(len(choice.flag) for choice in question.choices)
        lines.append(f"  {question.text}")
        lines += [f"      {choice.flag:<{width}}   {choice.meaning}".rstrip() for choice in question.choices]
    if mistakes:
        lines += ["With the first answers, this is left to mend:", *(f"  {mistake}" for mistake in mistakes)]
    lines += ["The first answers are the likeliest. If they are right, add:", f"  {error.line}"]
    error.args = ("\n".join(lines),)
    return error


@dataclass
class Notes:
    """What a step has to say besides its result. It goes on after a question, with the likeliest answer."""

    assumed: Mapping[str, str]
    """The answers of `--assume`. A word without a value has an empty one."""
    questions: dict[Answer, Question] = field(default_factory=dict)
    mistakes: dict[str, None] = field(default_factory=dict)
    broken: dict[Column, None] = field(default_factory=dict)
    """The columns that have a formula without a value, and that a plan might do without."""
    remarks: dict[str, None] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)

    def ask(
        self, text: str, choices: Sequence[Answer], sheet: str | None = None, column: str | None = None
    ) -> None:
        self.questions.setdefault(choices[0], Question(text, tuple(choices), sheet, column))

    def choose(self, text: str, choices: dict[str, str], about: Column | None = None) -> str:
        """The word of `--assume` that the user gave, or else the first. Each comes with its meaning."""
        for word in choices:
            if word in self.assumed:
                return word
        answers = [Answer("assume", word, meaning) for word, meaning in choices.items()]
        self.ask(text, answers, about.sheet if about else None, about.title if about else None)
        return answers[0].value

    def value(self, name: str, text: str, likely: Sequence[str], about: Column | None = None) -> str:
        """The value that the user gave as `--assume NAME=VALUE`, or else the first likely one."""
        if name in self.assumed:
            return self.assumed[name]
        self.choose(text, {f"{name}={value}": "" for value in likely}, about)
        return likely[0]

    def say(self, remark: str) -> None:
        """For the line "assumed" in the account of the reading."""
        self.remarks[remark] = None

    def add(self, mistake: str) -> None:
        """Note a mistake and go on, so that the user can mend several at once."""
        if len(self.mistakes) == _MOST_MISTAKES:
            raise InputError("and perhaps more")
        self.mistakes[mistake] = None

    def wrong(self, column: Column, row: int, cause: str) -> None:
        self.add(f"{column.place(row)}: {cause}")

    def unknown(self, column: Column, row: int, kind: str, name: str, known: Collection[str]) -> None:
        self.wrong(column, row, f"unknown {kind} {name[:200]!r}{suggestion(name, known)}")

    def reporter(self, column: Column) -> Report:
        def report(row: int, cause: str) -> None:
            if not BROKEN.fullmatch(column.cells[row]):  # Those have been reported already.
                self.wrong(column, row, f"{column.cells[row][:40]!r} {cause}")

        return report

    def stop_at_mistakes(self) -> None:
        """The error has no text, since whoever catches it has these notes."""
        if self.mistakes:
            raise InputError("")
