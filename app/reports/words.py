"""Names and numbers as charts and summaries show them."""

import re
from datetime import datetime
from typing import NamedTuple

from bidspan.scenarios.model.data import UNLIMITED
from bidspan.scenarios.model.dates import UNITS, Clock
from bidspan.scenarios.model.objectives import OBJECTIVES, ObjectiveKind
from bidspan.scenarios.result.data import OrderOutcome, ResultData
from bidspan.scenarios.schedule import in_full

ENDINGS = {
    "bound": "at the lower bound",
    "time": "at the time limit",
    "stalled": "after a long stretch without a better schedule",
    "interrupted": "on an interrupt",
    "failed": "on an error",
}


class Vocabulary(NamedTuple):
    """What a result's reader calls things."""

    job: str
    node: str
    makespan: str
    tardiness: str


_OF_THE_FIELD = Vocabulary("job", "node", "makespan", "tardiness")
_OF_A_WORKSHOP = Vocabulary("step", "machine", "length", "lateness")


def terms(result: ResultData) -> Vocabulary:
    return _OF_A_WORKSHOP if result.workshop else _OF_THE_FIELD


def in_terms(result: ResultData, text: str) -> str:
    """One of Bidspan's own sentences in its reader's terms."""
    return in_workshop_terms(text) if result.workshop else text


def in_workshop_terms(text: str) -> str:
    """The names that the text quotes stay as they are."""
    own = dict(zip(_OF_THE_FIELD, _OF_A_WORKSHOP, strict=True))
    quoted_or_term = rf"""(?<!\w)'(?:[^'\\]|\\.)*'|"[^"]*"|\b({"|".join(own)})(?=s?\b)"""
    return re.sub(quoted_or_term, lambda found: own.get(found[1], found[0]), text)


def printable(name: str) -> str:
    """The name on one line, without the control characters that would break a terminal or an SVG file."""
    return name if name.isprintable() else "".join(map(_printable_character, name))


def _printable_character(character: str) -> str:
    if character.isprintable():
        return character
    return " " if character.isspace() else "\N{REPLACEMENT CHARACTER}"


def shortened(name: str, length: int) -> str:
    """At most `length` characters. The middle goes, since names tend to differ at either end."""
    if len(name) <= length:
        return name
    head = (length - 1) // 2
    tail = length - 1 - head
    return f"{name[:head]}…{name[len(name) - tail :]}"


def number(value: float) -> str:
    """With all its digits, and commas between the thousands."""
    return in_full(value, ",")


def without_residue(value: float) -> float:
    """A sum without the error that adding floats leaves in the last digits: 0.1 + 0.2 becomes 0.3."""
    return float(f"{value:.12g}")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def has_nodes(result: ResultData) -> bool:
    """False for a project, whose jobs all run on one stand-in node with unlimited cores."""
    return UNLIMITED not in result.cores.values()


def is_unfinished_run(result: ResultData) -> bool:
    """Whether some real jobs were not done. A bound or a gap for only the others would say nothing."""
    return result.run is not None and result.stopped != "done"


def sizes(result: ResultData, nodes: int) -> str:
    called = terms(result)
    jobs = counted(len(result.schedule), called.job)
    return f"{jobs} on {counted(nodes, called.node)}" if has_nodes(result) else jobs


def in_two_units(seconds: float, with_days: bool = True) -> str:
    """A length of time in its two largest units, as in "2 d 3 h". A day has 24 hours."""
    if seconds < 60:
        return f"{seconds:.3g} s" if seconds else "0 min"
    if with_days and round(seconds / 60) >= 24 * 60:
        parts = zip(divmod(round(seconds / 3600), 24), ("d", "h"), strict=True)
    else:
        parts = zip(divmod(round(seconds / 60), 60), ("h", "min"), strict=True)
    return " ".join(f"{count} {unit}" for count, unit in parts if count)


def amount(result: ResultData, time: float, thousands: str = ",") -> str:
    """A time with its unit. Minutes also show as on a clock, such as "195 minutes = 3:15".

    A workshop's are in days and hours.
    """
    if result.workshop and result.unit:
        return in_two_units(time * UNITS[result.unit])
    unit = result.unit or ""
    if time == 1:
        unit = unit.removesuffix("s")
    text = f"{in_full(time, thousands)} {unit}".strip()
    if unit == "minutes" and 60 <= time < 6000 and time % 1 == 0:
        hours, minutes = divmod(int(time), 60)
        return f"{text} = {hours}:{minutes:02}"
    return text


def date(result: ResultData, time: float) -> str:
    """A moment as in "Mon 4 Jan 2027 06:30". Empty if the scenario has no start, or no such date exists."""
    clock = result.clock
    at = clock.wall(time) if clock else None
    if at is None:
        return ""
    text = f"{at:%a} {at.day} {at:%b %Y %H:%M}"
    return f"{text}:{at:%S}" if at.second and not result.workshop else text


def due_date(result: ResultData, time: float) -> str:
    """As `date`, but midnight is the end of the day before: "Wed 6 Jan 2027", not the 7th at 00:00."""
    day = day_ending_at(result.clock, time)
    return f"{day:%a} {day.day} {day:%b %Y}" if day else date(result, time)


def day_ending_at(clock: Clock | None, time: float) -> datetime | None:
    """The beginning of the day that ends at this moment, if one does.

    The next day need not begin at 00:00: the clocks may skip that hour, and none follows 31 December 9999.
    """
    if clock is None:
        return None
    second_before = clock.wall(time - 1 / UNITS[clock.unit])
    if second_before is None or f"{second_before:%H:%M:%S.%f}" != "23:59:59.000000":
        return None
    at = clock.wall(time)
    if at is not None and at.date() == second_before.date():  # The clocks were put back.
        return None
    return second_before.replace(hour=0, minute=0, second=0)


def objective_kind(result: ResultData) -> ObjectiveKind:
    return OBJECTIVES[result.objective.name]


def objective_name(result: ResultData) -> str:
    return in_terms(result, objective_kind(result).words)


def objective_amount(result: ResultData, value: float, thousands: str = ",") -> str:
    """A value of the objective, with its unit. A weighted sum is marked, since it is no real time."""
    kind = objective_kind(result)
    if not kind.is_sum:
        return amount(result, value, thousands)
    value = without_residue(value)
    if not kind.is_time:
        return in_full(value, thousands)
    if any(order.weight != 1 for order in result.orders):
        if result.workshop and result.unit:
            return amount(result, value) + (", weighted" if value else "")
        return f"{in_full(value, thousands)} weighted {result.unit or ''}".rstrip()
    return amount(result, value, thousands)


def gap_text(result: ResultData, thousands: str = ",") -> str:
    """How far the objective lies above its bound: a share, or the amount itself where the bound is 0."""
    zero = 0 if objective_kind(result).is_sum else result.origin  # A makespan counts from the first release.
    value = result.objective.value - zero
    bound = result.objective.lower_bound - zero
    if bound <= 0:
        return objective_amount(result, value, thousands)
    share = max(value / bound - 1, 0.0001)  # A gap must not be rounded to 0.00%.
    return f"{share:.2%}"


def quality(result: ResultData, thousands: str = ",") -> str:
    return "optimal" if result.optimal else f"at most {gap_text(result, thousands)} above the best possible"


def verdict(result: ResultData) -> str:
    """The objective, and how far from the optimum it can be."""
    value = objective_amount(result, result.objective.value)
    if is_unfinished_run(result):
        return f"unfinished after {value}"
    return f"{objective_name(result)} {value}, {quality(result)}"


def meaning(result: ResultData) -> str:
    """What the bound and the gap say, in a sentence."""
    if is_unfinished_run(result):
        return "The run is unfinished. The chart and the tables show only the jobs that were done."
    name = objective_name(result)
    bound = objective_amount(result, result.objective.lower_bound)
    past = "" if result.replanned_at is None else " with the same past"
    if result.objective.value == 0:
        return f"The {name} is 0, and no schedule can have less."
    if result.optimal:
        return f"It is proven that no schedule{past} has a {name} below {bound}, so this one is the best."
    return (
        f"No schedule{past} can have a {name} below the lower bound of {bound}, "
        f"so this one is {quality(result)}; it may be closer, or the best itself."
    )


def late_orders(result: ResultData) -> tuple[list[OrderOutcome], int]:
    """The late orders, the most late first, and how many orders have a due date."""
    dated = [order for order in result.orders if order.due is not None]
    late = [order for order in dated if order.tardiness > 0]
    return sorted(late, key=lambda order: -order.tardiness), len(dated)


def best_title(result: ResultData) -> str:
    """The best schedule's title. After `learn`, it says among which episodes the schedule is the best."""
    if result.run is not None:
        return "As it ran"
    first = 1
    last = result.counts.get("episodes")
    if not last:
        return "Best schedule"
    if result.periods:  # Only episodes with the nodes that were there at the end count.
        first = result.periods[-1].first_episode
        last = result.periods[-1].last_episode
    if first < last:
        return f"Best schedule of episodes {first:,} to {last:,}"
    return f"Schedule of episode {last:,}"


def shown_counts(result: ResultData) -> dict[str, int]:
    """A planner would take the search's `moves` for those of a replan."""
    return {} if result.workshop and result.method == "solve" else result.counts


def facts(result: ResultData) -> list[tuple[str, str]]:
    """How the result was found, as labelled values."""
    found = [("Method", result.method), ("Seed", str(result.seed))]
    for name, count in shown_counts(result).items():
        value = f"{count / 1e6:,.0f} MB" if "memory" in name else f"{count:,}"
        found.append((name.replace("_", " ").capitalize(), value))
    found += [("Run", f"{result.seconds.run:.3g} s"), ("Start-up", f"{result.seconds.startup:.3g} s")]
    if result.stopped in ENDINGS:
        found.append(("Stopped", ENDINGS[result.stopped]))
    return found
