"""When a learning run stops."""

from typing import Literal, NamedTuple

from bidspan.coordinator.market.history import History

Ending = Literal["done", "bound", "time", "stalled", "interrupted"]


class Budget(NamedTuple):
    """Limits on `episodes` and `seconds`, which a resumed run counts from its very beginning.

    The run also ends at the lower bound if `at_bound`; and, if `stall` is set, once that many episodes, and
    twice as many as it took to find it, have not bettered the best. Neither happens before `last_fault`.
    """

    episodes: int | None = None
    seconds: float | None = None
    stall: int | None = None
    at_bound: bool = False
    last_fault: int = 0

    def ending(self, history: History, bound: int, seconds: float) -> Ending | None:
        stretch, episodes = history.present, history.episodes
        if stretch.plan is None:
            return "time" if self.seconds is not None and seconds >= self.seconds else None
        if self.at_bound and episodes >= self.last_fault and stretch.makespan <= bound:
            return "bound"
        if self.episodes is not None and episodes >= self.episodes:
            return "done"
        if episodes >= self.final_episode(history):
            return "stalled"
        return "time" if self.seconds is not None and seconds >= self.seconds else None

    def final_episode(self, history: History) -> float:
        """The last episode to run unless the best improves."""
        stretch, final = history.present, self.episodes or float("inf")
        if self.stall is None or stretch.plan is None:
            return final
        patience = max(self.stall, 2 * (stretch.found - stretch.first))
        return min(final, max(self.last_fault, stretch.found) + patience)

    def share(self, episodes: int, seconds: float) -> float:
        by_time = seconds / self.seconds if self.seconds else 0.0
        return min(1.0, max(episodes / self.episodes if self.episodes else 0.0, by_time))
