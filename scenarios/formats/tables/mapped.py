"""The result of step 2, from which step 3 reads: each sheet and column with its role."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from bidspan.scenarios.formats.tables.answers import Answers
from bidspan.scenarios.formats.tables.columns import Column, in_sheet
from bidspan.scenarios.formats.tables.roles import Kind, Role, SheetRole


@dataclass
class MappedTable:
    name: str | None
    role: SheetRole
    columns: list[Column]
    roles: dict[Column, Role] = field(default_factory=dict)
    given: set[Column] = field(default_factory=set)
    """The columns whose role the user gave."""
    reasons: dict[Column, str] = field(default_factory=dict)
    """Why each skipped column is left out."""

    @property
    def rows(self) -> Sequence[int]:
        return self.columns[0].rows

    def all(self, *roles: Role) -> list[Column]:
        return [column for column in self.columns if self.roles.get(column) in roles]

    def filled(self, *roles: Role) -> list[Column]:
        return [column for column in self.all(*roles) if column.kind is not Kind.EMPTY]

    def get(self, role: Role) -> Column | None:
        """The column with this role, unless it is empty."""
        return next(iter(self.filled(role)), None)

    def undecided(self) -> list[Column]:
        return [column for column in self.columns if column not in self.roles]

    def leave_out(self, column: Column, reason: str) -> None:
        self.roles[column] = Role.SKIP
        self.reasons[column] = reason

    def place(self, row: int) -> str:
        return f"{in_sheet(self.name)}row {self.rows[row]}"

    def with_cells(self, role: Role, cells: list[str]) -> "MappedTable":
        """A table in which one column with these cells has the role."""
        column = (self.get(role) or replace(self.columns[0], title=role.word)).with_cells(cells)
        roles = {other: own for other, own in self.roles.items() if own is not role} | {column: role}
        return replace(self, columns=list(roles), roles=roles)

    def with_column(self, old: Column, new: Column) -> "MappedTable":
        """A table in which the new column has the place and the role of the old."""
        roles = {new if column is old else column: self.roles[column] for column in self.columns}
        return replace(self, columns=list(roles), roles=roles)

    def select(self, chosen: list[int]) -> "MappedTable":
        """The chosen rows of the columns that are read. -1 chooses an empty row."""
        rows = list(map(self.rows.__getitem__, chosen))
        read = [column for column in self.columns if self.roles[column] is not Role.SKIP]
        roles = {column.select(chosen, rows): self.roles[column] for column in read}
        return replace(self, columns=list(roles), roles=roles)


class TableMapping(NamedTuple):
    """`answers` include those of the sheet of settings."""

    jobs: MappedTable
    others: list[MappedTable]
    answers: Answers
    is_task_list: bool
    """Whether the jobs are a project's tasks, which count working days and need no machines."""

    @property
    def tables(self) -> list[MappedTable]:
        return [self.jobs, *self.others]

    def sheets(self, *roles: SheetRole) -> list[MappedTable]:
        return [table for table in self.others if table.role in roles and table.rows]
