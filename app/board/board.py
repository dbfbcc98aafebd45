"""The board: what is in force, and what each of the planner's commands does to it.

Every command saves first, and changes the board only if that has worked.
"""

import threading
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import msgspec
from msgspec.structs import replace

import bidspan
from bidspan import InputError, Result, Scenario
from bidspan.board import board_time
from bidspan.board.changes import (
    Change,
    HoursChange,
    Moment,
    RushOrder,
    StepPin,
    StepReport,
    adding,
    number_of,
    outlasts_plan,
    with_changes,
)
from bidspan.board.drafting import Drafting
from bidspan.board.shown_plan import ShownPlan, late_orders_text
from bidspan.board.starts import start_with_reports
from bidspan.board.store import PLANT, BoardVersion, Draft, Manner, Store, folder_for
from bidspan.board.validation import require_sensible
from bidspan.board.wording import described, when
from bidspan.board.workbook import GivenAnswer, WorkbookPlant, WorkbookReading, stamp_of
from bidspan.board.workbook_changes import workbook_changes
from bidspan.scenarios.support.versions import RESULT, SCENARIO, START


class Board:
    """Call its methods with the `lock` held."""

    def __init__(self, workbook: Path) -> None:
        self.workbook = workbook
        self.lock = threading.RLock()
        self.revision = 0
        """It counts the commands and the readings of the workbook, so that no page acts on an older board."""
        self.store = Store(folder_for(workbook))
        self.settings = self.store.settings()
        self.in_force: ShownPlan | None = None
        self.plant: WorkbookPlant | None = None
        """The workbook as it was last read without a mistake."""
        self.workbook_news: list[str] = []
        """How that differs from the workbook for which the plan in force was made."""
        self._planned_for: WorkbookPlant | None = None
        self._load_plan()
        self._read_workbook()
        self._last_stamp = self.reading.stamp
        self.drafting = Drafting(self.store, self.lock, self._make_again)
        with self.lock:
            self._resume_draft()

    @property
    def version(self) -> BoardVersion:
        return self.store.newest

    @property
    def plan(self) -> Result | None:
        return self.in_force.result if self.in_force else None

    def now(self) -> Moment:
        plant = self.scenario_as_read()
        earliest = board_time.earliest_time(plant, self.plan)
        if self.plan is None:
            return earliest
        chosen = self.settings.now
        return board_time.latest(earliest, board_time.computer_time(plant) if chosen is None else chosen)

    def scenario_as_read(self) -> Scenario:
        if self.plant is None:
            raise InputError("the workbook has not been read yet")
        return self.plant.scenario

    def scenario_with(self, changes: list[Change]) -> Scenario:
        return with_changes(self.scenario_as_read(), changes)

    def required_plan(self) -> Result:
        if self.plan is None:
            raise InputError("accept a plan first")
        return self.plan

    def close(self) -> None:
        self.drafting.close()
        self.store.close()

    # The workbook

    def look_at_workbook(self) -> None:
        """Read it again once it has been saved. It must look the same twice, since saving takes a while."""
        stamp = stamp_of(self.workbook)
        has_settled = stamp == self._last_stamp
        self._last_stamp = stamp
        if has_settled and stamp != self.reading.stamp:
            self._read_and_draft()
            self.revision += 1

    def write_template(self) -> None:
        if self.workbook.exists() or self.workbook.is_symlink():
            raise InputError(f"{self.workbook.name} exists already")
        bidspan.write_template(self.workbook)
        self._read_and_draft()

    def set_answers(self, answers: list[GivenAnswer]) -> None:
        self._save_settings(answers=answers)
        self._read_and_draft()

    def _read_workbook(self) -> None:
        self.reading = WorkbookReading(self.workbook, self.settings.answers)
        self.plant = self.reading.plant or self.plant or self._planned_for
        self._compare_workbook()

    def _compare_workbook(self) -> None:
        old = self._planned_for
        self.workbook_news = workbook_changes(old, self.plant) if old and self.plant else []

    def _read_and_draft(self) -> None:
        before = self.plant.digest if self.plant else None
        self._read_workbook()
        if self.plant and self.plant.digest != before:
            self._follow_up()

    # Drafts

    def search(self, seconds: float | None, manner: Manner) -> None:
        draft = self._draft()
        manner = manner if self.plan else "afresh"
        if (manner == "afresh") != (draft.manner == "afresh"):
            draft = replace(draft, basis=None, tried=[c for c in draft.tried if not isinstance(c, StepPin)])
        self._make(replace(draft, seconds=seconds, manner=manner))

    def stop(self) -> None:
        if self.drafting.search:
            self.drafting.search.stop()

    def try_change(self, change: HoursChange | RushOrder | StepPin) -> None:
        draft = self._draft()
        if draft.manner == "afresh" and draft.basis is None:
            raise InputError("wait for the first draft, or stop its search")
        self._require_sensible(change, draft.at if draft.manner == "afresh" else self.now())
        if isinstance(change, StepPin) and change.lifts and not (self.plan and change.job in self.plan.pins):
            others = [c for c in draft.tried if not (isinstance(c, StepPin) and c.job == change.job)]
            self._keep_tried(others)
        elif isinstance(change, StepPin) and change.lifts:  # It stays even if other rules still conflict.
            self._make(replace(draft, tried=adding(draft.tried, change), seconds=None))
        else:
            self._make(replace(draft, tried=adding(draft.tried, change), seconds=None), new=change)

    def withdraw(self, place: int) -> None:
        self._keep_tried(_without(self._draft().tried, place))

    def set_freeze(self, length: float) -> None:
        self.required_plan()
        self._make(replace(self._draft(), freeze=length, basis=None, manner="steady", seconds=None))

    def set_now(self, now: Moment | None) -> None:
        plant = self.scenario_as_read()
        earliest = board_time.earliest_time(plant, self.required_plan())
        if now is not None:
            now = board_time.moment_in(plant, number_of(plant, now))
            if board_time.is_before(now, earliest):
                raise InputError(f"the plan in force was made for {when(earliest)}; time cannot go back")
        self._save_settings(now=now)
        if self.drafting.draft:
            self._follow_up()

    def discard(self) -> None:
        self.drafting.clear()

    def accept(self, key: str) -> None:
        """`key` is that of the plan which the planner has seen."""
        draft = self.drafting.draft
        shown = self.drafting.shown
        if not (draft and draft.result and shown and shown.key == key and self.plant):
            raise InputError("the draft has changed; look at it again before you accept it")
        has_aged = draft.manner != "afresh" and board_time.is_outdated(draft.at, self.now())
        if has_aged or not self._is_current(draft):
            self._follow_up()
            raise InputError(f"that draft was for {when(draft.at)}, so here is one for now; look at it again")
        plant = self.plant.scenario
        changes = [*self.version.records, *draft.tried]
        version = BoardVersion(
            title=self._title_of(draft),
            plan=self.version.number + 1,
            late=late_orders_text(draft.result),
            freeze=draft.freeze,
            records=[change for change in changes if outlasts_plan(change, plant, draft.result)],
        )
        end = board_time.moment_in(draft.result, draft.result.makespan)
        if self.plan is None and board_time.is_before(end, board_time.computer_time(plant)):
            self._save_settings(now=draft.at)  # By the computer's clock, all of this plan would be over.
        self._save_version(version, draft.result, self.plant)
        self.drafting.clear()

    def _title_of(self, draft: Draft) -> str:
        if draft.manner == "afresh":
            return "Plan made afresh" if self.plan else "First plan"
        reasons = [*map(described, draft.tried), *self.version.unplanned, *self.workbook_news]
        if draft.freeze != self.version.freeze:
            reasons.append("another frozen zone")
        more = f", and {len(reasons) - 2} more" if len(reasons) > 2 else ""
        return f"Plan accepted: {'; '.join(reasons[:2])}{more}" if reasons else "Plan accepted"

    def _draft(self) -> Draft:
        manner: Manner = "steady" if self.plan else "afresh"
        return self.drafting.draft or Draft(plan=self.version.plan, freeze=self.version.freeze, manner=manner)

    def _keep_tried(self, tried: list[Change]) -> None:
        """Make the draft again with only these trials, or drop it if it is then for nothing."""
        draft = replace(self._draft(), tried=tried, seconds=None)
        if self._has_reason(draft):
            self._make(draft)
        else:
            self.drafting.clear()

    def _is_current(self, draft: Draft) -> bool:
        """Whether the draft was made for the newest version, and for the workbook as it is."""
        if self.plant is None:
            return False
        return draft.version == self.version.number and draft.plant == self.plant.digest

    def _has_reason(self, draft: Draft) -> bool:
        """Whether there is anything for this draft to take in, or a search was asked for."""
        asked = draft.tried or draft.basis or draft.seconds or draft.freeze != self.version.freeze
        return bool(asked or self.version.unplanned or self.workbook_news)

    def _follow_up(self) -> None:
        """Make a draft that takes in what has just changed."""
        draft = self._draft()
        if self.plan is None and self.drafting.draft:  # The first plan begins again.
            self._make_again(Draft(plan=0, manner="afresh", seconds=draft.seconds or 10))
        elif self.plan and self._has_reason(draft):
            self._make_again(replace(draft, basis=None, manner="steady", seconds=None))
        else:
            self.drafting.clear()

    def _resume_draft(self) -> None:
        draft = self.store.draft()
        if draft is None or self.plant is None:
            return
        self.drafting.draft = draft
        if not self._is_current(draft):
            self._follow_up()
        elif draft.result:
            self.drafting.resume(draft, self.plan)
        else:
            self._make_again(draft)

    def _make_again(self, draft: Draft) -> None:
        """What keeps this draft from being made is shown in its place, and is no fault of the command's."""
        try:
            self._make(draft)
        except (InputError, OSError) as error:
            self.drafting.fail(replace(draft, result=None), error)

    def _make(self, draft: Draft, new: Change | None = None) -> None:
        plant = self.scenario_as_read()
        assert self.plant
        if draft.manner == "afresh":
            draft = replace(draft, at=board_time.moment_in(plant, 0.0))
        elif draft.basis is None or board_time.is_outdated(draft.at, self.now()):
            draft = replace(draft, at=self.now(), basis=None)
        draft = replace(draft, version=self.version.number, plant=self.plant.digest, result=None)
        self.drafting.begin(draft, plant, self.plan, self.version.records, new)

    # Versions

    def record(self, change: StepReport | HoursChange | RushOrder) -> None:
        self.required_plan()
        self._require_sensible(change, self.now())
        self._save_records(adding(self.version.records, change), described(change), self.plant)
        self._follow_up()

    def take_back(self, place: int) -> None:
        records = self.version.records
        remaining = _without(records, place)
        title = f"Taken back: {described(records[place])}"
        try:
            self._save_records(remaining, title, self.plant)
        except InputError:
            # The workbook has lost something that other records name, and only one goes at a time.
            self._save_records(remaining, title, self._planned_for)
        self._follow_up()

    def restore(self, number: int, keep_records: bool) -> None:
        """With `keep_records`, only the plan goes back, and all that has been recorded since stays."""
        old = next((each for each in self.store.versions if each.number == number), None)
        if old is None:
            raise InputError(f"there is no version {number}")
        records = self._records_since(old) if keep_records else old.records
        unplanned = [*old.unplanned, *(described(each) for each in records if each not in old.records)]
        unplanned += [f"Taken back: {described(each)}" for each in old.records if each not in records]
        version = replace(
            old,
            title=f"Version {number} restored",
            plan=self.version.number + 1,
            records=records,
            unplanned=unplanned,
        )
        self._save_version(version, *self._stored_plan(old))
        self.drafting.clear()
        if records != old.records:
            self._follow_up()

    def _records_since(self, old: BoardVersion) -> list[Change]:
        """Today's records, and before them the reports that plans have taken in since the `old` version."""
        records: list[Change] = []
        for before, after in pairwise(self.store.versions):
            if before.number >= old.number and after.plan != before.plan:
                for report in before.records:
                    if isinstance(report, StepReport):
                        records = adding(records, report)
        for change in self.version.records:
            records = adding(records, change)
        return records

    def _require_sensible(self, change: Change, now: Moment) -> None:
        known = [*self.version.records, *self._draft().tried]
        require_sensible(change, self.scenario_with(known), now)

    def _save_records(self, records: list[Change], title: str, plant: WorkbookPlant | None) -> None:
        assert plant
        unplanned = [*self.version.unplanned, title]
        version = replace(self.version, title=title, records=records, unplanned=unplanned)
        self._save_version(version, self.required_plan(), plant)

    def _save_version(self, version: BoardVersion, plan: Result, plant: WorkbookPlant) -> None:
        scenario = with_changes(plant.scenario, version.records)
        files = {SCENARIO: msgspec.json.encode(scenario.to_dict()), START: _reported(scenario, plan, version)}
        has_new_plan = version.plan != self.version.plan
        if has_new_plan:
            files |= {RESULT: msgspec.json.encode(plan), PLANT: plant.content}
        saved = f"{datetime.now():%Y-%m-%dT%H:%M:%S}"
        self.store.add(replace(version, number=self.version.number + 1, saved=saved), files)
        if has_new_plan:
            self._put_in_force(plan, plant)

    def _load_plan(self) -> None:
        if self.store.versions:
            self._put_in_force(*self._stored_plan(self.version))

    def _stored_plan(self, version: BoardVersion) -> tuple[Result, WorkbookPlant]:
        plan = bidspan.load_result(self.store.path(version))
        form = self.store.plant_form(version)
        return plan, WorkbookPlant(Scenario.from_dict(form, self.workbook.stem))

    def _put_in_force(self, plan: Result, plant: WorkbookPlant) -> None:
        self.in_force = ShownPlan(plan)
        self._planned_for = plant
        self._compare_workbook()

    def _save_settings(self, **fields: object) -> None:
        settings = replace(self.settings, **fields)
        self.store.save_settings(settings)
        self.settings = settings


def _without(changes: list[Change], place: int) -> list[Change]:
    if not 0 <= place < len(changes):
        raise InputError("there is no such change")
    return [*changes[:place], *changes[place + 1 :]]


def _reported(scenario: Scenario, plan: Result, version: BoardVersion) -> bytes:
    """The fields of a start that the version's reports change, for the command line."""
    plain = start_with_reports(scenario, plan, [])
    reported = start_with_reports(scenario, plan, version.records)
    names = [name for name in reported.__struct_fields__ if name != "provenance"]
    fields = {
        name: getattr(reported, name) for name in names if getattr(reported, name) != getattr(plain, name)
    }
    return msgspec.json.encode(fields)
