"""What goes along while a file is read: the user's answers, the mistakes found, and how it was read."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.parsed import suggestion

_MOST_MISTAKES = 20
_CHOICES = (
    ("per-piece", "per-job"),
    ("stages", "alternatives"),
    ("in-sequence", "independent"),
    ("day-first", "month-first"),
    ("wait-before", "wait-after"),
    ("one-at-a-time",),
    ("no-summaries",),
    ("plain-numbers",),
    ("listed-order",),
)
SETTINGS = ("start", "unit", "day", "week")
"""The answers that take a value. Any other name with a value is a resource with its capacity."""


class _StopReading(InputError):
    pass


@dataclass
class Notes:
    assumed: dict[str, str] = field(default_factory=dict)
    mistakes: dict[str, None] = field(default_factory=dict)
    said: dict[str, None] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)

    def assume(self, answers: Sequence[str]) -> None:
        """Take these answers, unless an earlier call has settled the same question."""
        given = {}
        for answer in answers:
            name, equals, value = map(str.strip, answer.partition("="))
            word, known = name.casefold().replace(" ", "-"), [word for each in _CHOICES for word in each]
            if not value and (equals or word not in known):
                hint = suggestion(word, known) or f"; choose from {', '.join(known)}"
                raise InputError(f"cannot assume {answer!r}{hint}")
            given[word if not value or word in SETTINGS else name] = value
        for choice in _CHOICES:
            if len(both := [word for word in choice if word in given]) > 1:
                raise InputError(f"cannot assume both {' and '.join(both)}")
            if both and any(word in self.assumed for word in choice):
                del given[both[0]]
        self.assumed = given | self.assumed

    def say(self, how: str) -> None:
        self.said[how] = None

    def add(self, mistake: str) -> None:
        """Note a mistake and go on, so that the user can mend several at once."""
        if len(self.mistakes) == _MOST_MISTAKES:
            raise _StopReading("and perhaps more")
        self.mistakes[mistake] = None

    def stop_at_mistakes(self) -> None:
        if self.mistakes:
            raise _StopReading("")

    @contextmanager
    def gathering(self) -> Iterator[None]:
        """Ends in one InputError that lists all mistakes, the one that ended the block included."""
        try:
            yield
            self.stop_at_mistakes()
        except InputError as error:
            found = [*self.mistakes, *filter(None, [str(error)])]
            raise InputError("\n  ".join(["several things to mend:"] * (len(found) > 1) + found)) from None
