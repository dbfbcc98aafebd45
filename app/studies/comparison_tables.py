"""The tables of a comparison, from its runs."""

from bidspan.reports.words import number
from bidspan.studies.cases import BestKnown, Case
from bidspan.studies.statistics import Row, estimate, estimates, excess, finished, groups, mean, run_counts


def add_gaps(runs: list[Row], cases: list[Case]) -> None:
    """Give each run its gaps. One whose value is below the table's lower bound fails."""
    by_scenario = groups(runs, "scenario")
    for case in cases:
        own_runs = by_scenario.get((case.name,), [])
        if case.scenario.uncertainty is None:
            _add_gaps_among(own_runs, case.known, case.origin)
        else:  # Each seed gives other times, and the table's values hold for none of them.
            for same_luck in groups(own_runs, "seed").values():
                _add_gaps_among(same_luck, None, case.origin)


def _add_gaps_among(runs: list[Row], known: BestKnown | None, origin: float) -> None:
    """For runs that met the same times, and so share their bounds."""
    bound = max((run["value_bound"] for run in finished(runs)), default=None)
    for run in finished(runs):
        if known and run["value"] < known.lower * (1 - 1e-9):
            run["error"] = f"{run['objective']} {number(run['value'])} is below the table's lower bound"
    best = min((run["value"] for run in finished(runs)), default=None)
    for run in runs:
        run["best_known"] = known.upper if known else None
        run["gap"] = excess(run["value"], run["best_known"], origin)
        run["bound_gap"] = excess(run["value"], bound, origin)
        run["best_gap"] = excess(run["value"], best, origin)


def by_scenario(runs: list[Row]) -> list[Row]:
    table = []
    for (family, scenario, method), rows in groups(runs, "family", "scenario", "method").items():
        good = finished(rows)
        table.append(
            {
                "family": family,
                "scenario": scenario,
                "method": method,
                "best_known": rows[0]["best_known"],
                **estimates(good, "makespan"),
                "objective": rows[0]["objective"],
                **estimates(good, "value"),
                "best": min((run["value"] for run in good), default=None),
                **summarise(rows),
            }
        )
    return table


def by_family(runs: list[Row]) -> list[Row]:
    table = []
    for (family, method), rows in groups(runs, "family", "method").items():
        scenarios = len(groups(finished(rows), "scenario"))
        table.append({"family": family, "method": method, "scenarios": scenarios, **summarise(rows)})
    return table


def summarise(rows: list[Row]) -> Row:
    """One method's means, in which all scenarios weigh the same.

    The intervals are over the scenarios, as a sample of others like them; of a single one, over its seeds.
    """
    good = finished(rows)
    scenarios = list(groups(good, "scenario").values())
    samples = scenarios if len(scenarios) > 1 else [[run] for run in good]
    summary: Row = {}
    for column in ("gap", "bound_gap", "best_gap", "seconds"):
        summary[column] = mean(_means(scenarios, column))
        summary[f"{column}_ci"] = estimate(_means(samples, column)).ci
    for column in ("worlds", "schedules"):
        summary[column] = mean(_means(scenarios, column))
    return summary | run_counts(rows)


def shown_gap(runs: list[Row]) -> tuple[str, str]:
    """The column of a comparison that summaries and plots show, and its title."""
    if any(run["gap"] is not None for run in runs):
        return "gap", "gap to the best known"
    if any(run["simulated"] for run in runs):  # A bound for one who knows the future says little there.
        return "best_gap", "gap to the best run"
    return "bound_gap", "gap to the lower bound"


def _means(groups_of_runs: list[list[Row]], column: str) -> list[float | None]:
    return [mean(run[column] for run in runs) for runs in groups_of_runs]
