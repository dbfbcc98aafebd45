"""OR-Tools' CP-SAT: as a baseline, to prove a schedule optimal, and to move few jobs in a replan."""

from bidspan.cpsat.method import cpsat

__all__ = ["cpsat"]
