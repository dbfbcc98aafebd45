"""People with skills and calendars, the crews that jobs need, and times by person."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.model.data import ScenarioData
from bidspan.scenarios.model.form import Node
from bidspan.scenarios.model.form_reader import FormReader
from bidspan.scenarios.model.form_writer import Entry, FormWriter, add_key, finite_numbers, plain_numbers
from bidspan.scenarios.model.numbers import require_amounts, whole_numbers
from bidspan.scenarios.model.parts import Crews, People, PersonTimes
from bidspan.scenarios.model.rules.calendars import read_calendars, validate_calendars, write_calendars
from bidspan.scenarios.support.arrays import Flags
from bidspan.scenarios.support.names import Names, require_distinct, suggestion


def read(reader: FormReader, nodes: Sequence[Node]) -> dict[str, Any]:
    entries = reader.form.people or []
    names = Names([str(entry.id) for entry in entries], "person")
    fields: dict[str, Any] = {"crews": _read_crews(reader)}
    if entries:
        skills = tuple(_read_skills(entry.skills) for entry in entries)
        fields["people"] = People(names.names, skills, **read_calendars(reader, entries, "person"))
        fields["person_times"] = _read_times(reader, nodes, names)
    if attended := reader.job_values("attended"):
        fields["attended"] = np.array([np.inf if time is None else time for time in attended])
    return fields


def _read_skills(given: list[str | int] | str | None) -> tuple[str, ...]:
    if isinstance(given, str):
        return (given,)
    return tuple(dict.fromkeys(map(str, given or ())))


def _read_crews(reader: FormReader) -> Crews | None:
    needs = [
        (job, skill, count)
        for job, crew in enumerate(reader.job_values("crew"))
        for skill, count in sorted((crew or {}).items())
        if count != 0
    ]
    if not needs:
        return None
    job, skill, count = zip(*needs, strict=True)
    crew_of = reader.of_job("the crew")
    counts = whole_numbers(count, 1, lambda need: f"{skill[need]!r} in {crew_of(job[need])}")
    return Crews(np.array(job, np.int32), skill, counts)


def _read_times(reader: FormReader, nodes: Sequence[Node], people: Names) -> PersonTimes | None:
    found: list[tuple[int, str, str, float]] = []
    for number, entry in enumerate(reader.form.jobs):
        if not isinstance(entry.time, dict):
            continue
        for name, by_person in entry.time.items():
            if isinstance(by_person, dict):
                found += [(number, name, who, time) for who, time in by_person.items()]
    if not found:
        return None
    jobs, node_names, person_names, times = zip(*found, strict=True)
    time_of = reader.of_job("the time")
    job = np.array(jobs, np.int32)
    known_nodes = Names([str(node.id) for node in nodes], "node")
    node = known_nodes.numbers(node_names, lambda row: time_of(jobs[row]))
    person = people.numbers(person_names, lambda row: time_of(jobs[row]))
    order = np.lexsort((person, node, job))
    return PersonTimes(job[order], node[order], person[order], np.array(times, np.float64)[order])


def write(scenario: ScenarioData, writer: FormWriter) -> None:
    people = scenario.people
    if not people:
        return
    entries: list[Entry] = [{"id": name} for name in people.names]
    add_key(entries, "skills", map(list, people.skills), default=[])
    write_calendars(scenario, writer, entries, people)
    writer.lists["people"] = entries
    if crews := scenario.crews:
        for job, skill, count in zip(crews.job.tolist(), crews.skill, crews.count.tolist(), strict=True):
            writer.jobs[job].setdefault("crew", {})[skill] = count
    if scenario.attended is not None:
        add_key(writer.jobs, "attended", finite_numbers(scenario.attended))
    if times := scenario.person_times:
        for job, node, person, time in zip(
            times.job.tolist(),
            times.node.tolist(),
            times.person.tolist(),
            plain_numbers(times.time),
            strict=True,
        ):
            by_node = writer.jobs[job]["time"]
            name = scenario.nodes[node]
            if not isinstance(by_node[name], dict):
                by_node[name] = {}
            by_node[name][people.names[person]] = time


def validate(scenario: ScenarioData) -> None:
    if people := scenario.people:
        require_distinct(people.names, "person")
        validate_calendars(scenario, "person", people.names, people.shifts, people.down, people.overtime)
    if scenario.crews:
        _validate_crews(scenario, scenario.crews)
    if times := scenario.person_times:
        require_amounts(times.time, lambda row: f"a person's time for job {scenario.jobs[times.job[row]]!r}")
    if scenario.attended is not None:
        _validate_attended(scenario, scenario.attended != np.inf)
        given = np.where(scenario.attended == np.inf, 0, scenario.attended)
        require_amounts(given, lambda job: f"`attended` of job {scenario.jobs[job]!r}")


def _validate_crews(scenario: ScenarioData, crews: Crews) -> None:
    people = scenario.people
    if not people:
        raise InputError(f"job {scenario.jobs[crews.job[0]]!r} needs a crew, but there are no `people`")
    available = {skill: len(scenario.people_with(skill)) for skill in set(crews.skill)}
    for job, skill, count in zip(crews.job.tolist(), crews.skill, crews.count.tolist(), strict=True):
        if count <= available[skill]:
            continue
        name = scenario.jobs[job]
        if not available[skill]:
            hint = suggestion(skill, chain(people.names, *people.skills))
            raise InputError(f"the crew of job {name!r} needs the skill {skill!r}, which nobody has{hint}")
        raise InputError(
            f"job {name!r} needs {count} people with the skill {skill!r}, but has only {available[skill]} "
            "to choose from"
        )


def _validate_attended(scenario: ScenarioData, given: Flags) -> None:
    if times := scenario.person_times:
        both = given[times.job]
        if both.any():
            job = scenario.jobs[times.job[both.argmax()]]
            raise InputError(f"job {job!r} has `attended`, and a time by person, who must do all of it")
    idle = np.setdiff1d(np.flatnonzero(given), scenario.crews.job if scenario.crews else [])
    if len(idle):
        raise InputError(f"job {scenario.jobs[idle[0]]!r} has `attended`, but no `crew` to attend it")
