"""Weiss claims that learning in parallel is more robust, more flexible and faster than learning centrally."""

from collections.abc import Iterator

from bidspan.reports.words import counted
from bidspan.studies.statistics import Estimate, Row, estimate, finished, groups, mean

_KINDS = {"robust": ("crash", "hang", "leave"), "flexible": ("join",)}


def judge_claims(runs: list[Row], tolerance: float) -> Iterator[Row]:
    """For each claim and scheme: "holds", "fails", "undecided" or "untested", with the evidence."""
    by_scheme = groups(runs, "scheme")
    for claim in (*_KINDS, "faster"):
        for (scheme,), rows in by_scheme.items():
            verdict, evidence = _faster(rows) if claim == "faster" else _undamaged(rows, claim, tolerance)
            yield {"claim": claim, "scheme": scheme, "verdict": verdict, "evidence": evidence}


def _undamaged(runs: list[Row], claim: str, tolerance: float) -> tuple[str, str]:
    """Holds if, for every kind, the whole interval of the damage lies within the tolerance."""
    runs = [run for run in runs if run["kind"] in _KINDS[claim]]
    if failed := len(runs) - len(finished(runs)):
        return "fails", f"{failed} of {counted(len(runs), 'run')} failed"
    damage = {kind: _over_seeds(rows) for (kind,), rows in groups(runs, "kind").items()}
    known = {kind: (value, ci) for kind, (value, ci) in damage.items() if value is not None}
    if not known:
        return "untested", f"no runs with {' or '.join(_KINDS[claim])}"
    parts = [f"{kind} {value:+.1%}{f' ± {ci:.1%}' if ci else ''}" for kind, (value, ci) in known.items()]
    evidence = f"damage: {', '.join(parts)}"
    if claim == "flexible":
        evidence += (
            f"; new nodes got jobs in {sum(run['joined_jobs'] > 0 for run in runs)} of {len(runs)} runs"
        )
    if all(ci is not None and value + ci <= tolerance for value, ci in known.values()):
        return "holds", evidence
    beyond = any(ci is not None and value - ci > tolerance for value, ci in known.values())
    return "fails" if beyond else "undecided", evidence


def _over_seeds(runs: list[Row]) -> Estimate:
    """Runs with one seed share their random draws, so a seed counts once, whatever the number of rates."""
    return estimate(mean(run["damage"] for run in rows) for rows in groups(runs, "seed").values())


def _faster(runs: list[Row]) -> tuple[str, str]:
    """Holds if the actors beat one process at the very same episodes, with every seed."""
    normal = groups((run for run in finished(runs) if run["kind"] == "none"), "runtime", "seed")
    ratios = [
        rows[0]["seconds"] / normal["local", seed][0]["seconds"]
        for (runtime, seed), rows in normal.items()
        if runtime == "ray" and ("local", seed) in normal
    ]
    if not ratios:
        return "untested", "no runs on Ray"
    verdict = "holds" if max(ratios) < 1 else "fails" if min(ratios) > 1 else "undecided"
    return verdict, f"at this size, the actors take {mean(ratios):.3g} times as long as one process"
