"""Where a scheme's settings get their values: from its classes, and from `settings` or --set."""

from dataclasses import dataclass, field

import numpy as np
import pytest

import bidspan
from bidspan.learning.choices import choose_scheme


@dataclass(frozen=True)
class Base(bidspan.Scheme):
    rate: float = np.sqrt(2)
    shape: tuple = (1, 2)
    squash: object = np.tanh
    limit: float | None = None
    file: "str | None" = None
    table: np.ndarray | None = None

    def __post_init__(self):
        if self.rate < 0:
            raise ValueError("the rate is negative")


def test_a_subclass_sets_new_defaults_without_annotating_them():
    class Plain(Base):
        shape = (3, 4)

    @dataclass(frozen=True)
    class Decorated(Plain):
        rate = 2.0

    assert (Decorated().rate, Decorated().shape) == (2, (3, 4))
    assert (Plain().rate, Plain().shape) == (Base().rate, (3, 4))


def test_a_new_default_may_come_from_any_base():
    class Mixin:
        rate = 5.0

    class LooksAhead(bidspan.Scheme):
        choice = "earliest"

    class Both(Mixin, Base, LooksAhead):
        pass

    assert (Both().rate, Both().choice) == (5, "earliest")


def test_an_inherited_factory_is_kept():
    @dataclass(frozen=True)
    class WithTable(Base):
        table: np.ndarray = field(default_factory=lambda: np.ones(2))

    class Child(WithTable):
        pass

    assert Child().table.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("rate", "0.5", 0.5),
        ("rate", np.float64(0.5), 0.5),
        ("rate", np.int64(2), 2.0),
        ("limit", "3.5", 3.5),
        ("file", "12", "12"),
        ("squash", abs, abs),
    ],
)
def test_a_setting_takes_a_value_of_its_kind(name, given, expected):
    value = getattr(choose_scheme(Base, {name: given}), name)
    assert value == expected and type(value) is type(expected)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rate": -1}, "Base refuses its settings: the rate is negative"),
        ({"limit": "much"}, "limit needs a value of type float"),
        ({"table": "1"}, "table needs a value of type numpy.ndarray"),
    ],
)
def test_a_value_of_another_kind_is_refused(settings, message):
    with pytest.raises(bidspan.InputError, match=message):
        choose_scheme(Base, settings)
