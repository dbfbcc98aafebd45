"""Names and numbers as charts and summaries show them."""

from bidspan.protocols.result_data import ResultData
from bidspan.scenarios.schedule import in_full

_ENDINGS = {
    "bound": "reached the lower bound",
    "time": "reached the time limit",
    "stalled": "stopped improving",
    "interrupted": "interrupted",
    "failed": "failed",
}


def printable(name: str) -> str:
    """The name on one line, without the control characters that would break a terminal or an SVG file."""
    return "".join(c if c.isprintable() else " " if c.isspace() else "\ufffd" for c in name)


def shortened(name: str, length: int) -> str:
    """At most `length` characters. The middle goes, since names tend to differ at either end."""
    if len(name) <= length:
        return name
    head = (length - 1) // 2
    return f"{name[:head]}…{name[len(name) - (length - 1 - head) :]}"


def number(value: float) -> str:
    return in_full(value, ",")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def verdict(result: ResultData) -> str:
    """The makespan, and how far from the optimum it can be."""
    if result.optimal:
        return f"makespan {number(result.makespan)}, optimal"
    return f"makespan {number(result.makespan)}, {result.gap:.1%} above the lower bound"


def facts(result: ResultData) -> list[tuple[str, str]]:
    """How the result was found, as labelled values."""
    found = [("Method", result.method), ("Seed", str(result.seed))]
    found += [
        (name.replace("_", " ").capitalize(), f"{count / 1e6:,.0f} MB" if "memory" in name else f"{count:,}")
        for name, count in result.counts.items()
    ]
    found += [("Run", f"{result.seconds.run:.3g} s"), ("Start-up", f"{result.seconds.startup:.3g} s")]
    if result.stopped in _ENDINGS:
        found.append(("Ending", _ENDINGS[result.stopped]))
    return found
