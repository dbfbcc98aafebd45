"""Recognising the outputs of 0.1.0 and 0.2.0, which kept no manifest, so that they may be replaced."""

import os
import re
from contextlib import suppress
from pathlib import Path

import msgspec

from bidspan.coordinator.stored import actual_times_1, load
from bidspan.scenarios.formats.cells import csv_bytes
from bidspan.scenarios.result import data as results
from bidspan.scenarios.result.records import ActualTimes
from bidspan.scenarios.support.files import LOG, Output, digest_of

_OLD_CONTENT = {
    "a result": rb'\A\{"format":1,"scenario":"',
    "a study": rb'\A\{"format":1,"settings":\{',
    "rules": rb'\A\{\n "format": 1,\n "perception": "',
    "a list of agents": rb'\A\[(\]|\{"nodes":\[)',
    LOG: rb'\A\{"event":"',
    "a report": " · Bidspan</title>\n<link".encode(),
    "a workbook": rb"docProps/bidspan\.xml",  # A program that saves the workbook drops this part.
}
"""By the kind of output, what those of 0.1.0 and 0.2.0 hold."""


def adopt_old_output(output: Output) -> None:
    """Enter a file in its folder's manifest if 0.1.0 or 0.2.0, which kept none, wrote it as this output."""
    if is_old_output(output):
        output.record(digest_of(output.path.read_bytes()))


def is_old_output(output: Output) -> bool:
    """0.2.0 put a digest into an extended attribute. In a copy, or a file of 0.1.0, the content must tell."""
    if not output.path.is_file() or output.manifest.versions(output.path.name):
        return False
    with suppress(OSError, AttributeError):
        kind, _, digest = os.getxattr(output.path, "user.bidspan").decode().partition(":")
        return kind.startswith(output.kind) and digest == digest_of(output.path.read_bytes())
    with suppress(OSError, ValueError, LookupError, TypeError):
        return _has_old_content(output)
    return False


def _has_old_content(output: Output) -> bool:
    """Users edit tables, so one must be exactly what a result or a study beside it would give."""
    content = output.path.read_bytes()
    result = Output(output.path.with_name("result.json"), "a result")
    study = Output(output.path.with_name("study.json"), "a study")
    if output.kind == "a schedule":
        candidates = (Output(path, "a result") for path in output.path.parent.glob("*.json"))
        return any(content == _old_table(each.path) for each in candidates if _has_old_content(each))
    if output.kind == "a table":
        rows = msgspec.json.decode(study.path.read_bytes())[output.path.stem]
        return content == csv_bytes([*rows[:1], *(row.values() for row in rows)])
    if output.kind == "a summary":
        titled_tables = rb"(.+\n\n(\|.*\|\n)+\n?)*\n?"
        return bool(re.fullmatch(titled_tables, content)) and _has_old_content(study)
    if output.kind == "a picture":
        beside = result if output.path.name == "gantt.png" else study
        return b"Software\0Matplotlib" in content and _has_old_content(beside)
    return bool(re.search(_OLD_CONTENT[output.kind], content))


def _old_table(result: Path) -> bytes:
    """The schedule.csv that was written with this result.

    Every job of `actual` had its times in it, and it had no column for the time of the replan.
    """
    loaded = load(result, results.ResultData, "a result", results.FORMAT)
    typed = msgspec.convert(actual_times_1(loaded.schedule, loaded.actual), dict[str, ActualTimes])
    return csv_bytes(msgspec.structs.replace(loaded, typed=typed, assumed=[], replanned_at=None).table())
