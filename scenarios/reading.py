"""From a path or a built-in name to a scenario: finding the file, recognising its format, reading it."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.dax import read_dax
from bidspan.scenarios.formats.decoding import decode_json, decode_text
from bidspan.scenarios.formats.dot import read_dot
from bidspan.scenarios.formats.native import read_json
from bidspan.scenarios.formats.node_choice import NodeChoice, split_cores
from bidspan.scenarios.formats.numbers import Lines, read_lines
from bidspan.scenarios.formats.parsed import ParsedScenario
from bidspan.scenarios.formats.projects import read_patterson, read_psplib
from bidspan.scenarios.formats.saga import read_saga
from bidspan.scenarios.formats.shops import (
    TAILLARD_CAPTION,
    read_birgin,
    read_flexible_shop,
    read_job_shop,
    read_taillard,
    taillard_shop,
)
from bidspan.scenarios.formats.stg import read_stg
from bidspan.scenarios.formats.tables.answers import Answers
from bidspan.scenarios.formats.tables.answers import ColumnRoles as ColumnRoles
from bidspan.scenarios.formats.tables.excel import XLS_SIGNATURE
from bidspan.scenarios.formats.tables.header import HeaderRank
from bidspan.scenarios.formats.tables.sheets import Sheet, csv_sheet, separator
from bidspan.scenarios.formats.tables.workbooks import workbook_sheets
from bidspan.scenarios.formats.wfformat import read_wfformat
from bidspan.scenarios.model.limits import MAX_FILE_BYTES, require_at_most
from bidspan.scenarios.scenario import Scenario
from bidspan.scenarios.support.memory import collector_paused, require_memory
from bidspan.scenarios.support.names import require_distinct, suggestion
from bidspan.scenarios.support.versions import RESULT, SCENARIO, file_in

if TYPE_CHECKING:
    from bidspan.scenarios.formats.tables.reader import Build

BUILTIN = {
    "weiss-i1": "Weiss's instance I1 (Table 1)",
    "weiss-i3": "Weiss's instance I3 (Table 3)",
    "graph4": "Wasielewska and Seredyński's four-task graph, reconstructed",
    "tree7": "Wasielewska and Seredyński's binary out-tree, reconstructed",
    "topcuoglu": "the example of Topcuoglu, Hariri and Wu's HEFT paper",
}

_FROM_NUMBERS: dict[str, Callable[[Lines], ParsedScenario]] = {
    "fjs": read_flexible_shop,
    "jobshop": read_job_shop,
    "birgin": read_birgin,
    "stg": read_stg,
}
_FROM_TEXT: dict[str, Callable[[str], ParsedScenario]] = {
    "json": read_json,
    "dot": read_dot,
    "saga": read_saga,
    "wfformat": read_wfformat,
    "psplib": read_psplib,
    "patterson": read_patterson,
    "taillard": read_taillard,
}
FORMATS = ("table", "xlsx", *_FROM_TEXT, "dax", *_FROM_NUMBERS)
_GROWTH = {"json": 7, "dot": 15, "table": 20, None: 20} | dict.fromkeys(_FROM_NUMBERS, 20)
"""The bytes of memory that reading takes for each byte of text. Other formats skip most of theirs."""

_ALIASES = {
    "csv": "table",
    "tsv": "table",
    "fjsp": "fjs",
    "jsp": "jobshop",
    "jssp": "jobshop",
    "gv": "dot",
    "sm": "psplib",
    "mm": "psplib",
    "rcp": "patterson",
    "dagbench": "saga",
    "wfcommons": "wfformat",
    "xlsm": "xlsx",
    "xls": "xlsx",
    "ods": "xlsx",
}
_MARKUP = re.compile(rb"(\xef\xbb\xbf)?\s*<")
_XML = re.compile(_MARKUP.pattern + rb"[?!\w]")
_SEARCHED_CHARACTERS = 20_000


class _Tables(NamedTuple):
    """`remark` names the encoding of a CSV file, if that is not UTF-8."""

    sheets: list[Sheet]
    remark: str = ""


class _Document(NamedTuple):
    """A file that holds no tables. `format` is None for lines of numbers, which several formats share."""

    format: str | None
    content: str | bytes
    """Text, except for XML, which declares its own encoding."""


@collector_paused()
def read(
    path_or_name: str | PathLike[str],
    format: str | None = None,
    nodes: NodeChoice | None = None,
    bandwidth: float | None = None,
    encoding: str | None = None,
    skip: str | Sequence[str] | None = None,
    assume: str | Sequence[str] | None = None,
    column: ColumnRoles | None = None,
) -> Scenario:
    """The scenario in a file, or the built-in one of that name.

    A folder of CSV files is read as a workbook.
    The format is recognised from suffix and content unless `format` names one of `FORMATS`. `nodes` (a count,
    speeds, names, or names with speeds) and `bandwidth` supply the platform, or replace the file's.
    As text, `nodes` may give cores too: "4@8", or "big=4@8,small=1".
    In a table, `column` gives roles to columns and sheets, as in {"Cell": "machine"}; `skip` leaves some out;
    `nodes` may name the columns that are nodes; and `assume` answers the other questions. The scenario's
    `how_read` says what was made of it. `encoding` overrides that of a text file.
    Raises InputError, naming the file. For a table's questions, that is a QuestionError.
    """
    chosen = _known_format(format)
    with _naming(path_or_name):
        path = _locate(path_or_name)
        nodes, cores = split_cores(nodes)
        answers = Answers.of(nodes, skip or (), assume or (), column or ())
        build = scenario_builder(path.stem, cores, bandwidth)
        loaded = _load(path, chosen, encoding)
        if isinstance(loaded, _Tables):
            from bidspan.scenarios.formats.tables.reader import read_sheets  # Importing it takes 10 ms.

            scenario = read_sheets(loaded.sheets, answers, build, loaded.remark)
        else:
            parsed = _parse(loaded, answers)
            del loaded  # The text of a large file should not add to the peak of memory.
            scenario = build(parsed, nodes)
    object.__setattr__(scenario, "file", path.absolute())
    return scenario


def sheets_of(
    path_or_name: str | PathLike[str], format: str | None = None, encoding: str | None = None
) -> list[Sheet]:
    """The sheets that `read` finds in a workbook, a CSV file or a folder of them. Other formats have none."""
    chosen = _known_format(format)
    with _naming(path_or_name):
        loaded = _load(_locate(path_or_name), chosen, encoding)
    return loaded.sheets if isinstance(loaded, _Tables) else []


def scenario_builder(
    name: str, cores: Mapping[str, int] | None, bandwidth: float | None
) -> "Build[Scenario]":
    """The last step of reading, with the cores and the bandwidth that the user gave."""

    def build(parsed: ParsedScenario, nodes: NodeChoice | None) -> Scenario:
        parsed.cores = cores
        return parsed.build(Scenario, name, nodes, bandwidth)

    return build


@contextmanager
def _naming(path_or_name: str | PathLike[str]) -> Iterator[None]:
    """Whatever is wrong with the file is raised as an InputError that begins with its name."""
    try:
        yield
    except InputError as error:
        error.args = (f"{path_or_name}: {error}",)  # It may hold questions, so it stays the same error.
        raise error from None
    except OSError as error:
        raise InputError(f"{path_or_name}: {error.strerror}") from None


def _known_format(format: str | None) -> str | None:
    if format is None:
        return None
    chosen = _ALIASES.get(format.lower(), format.lower())
    if chosen not in FORMATS:
        raise InputError(f"unknown format {format!r}; choose from {', '.join(FORMATS)}")
    return chosen


def _locate(path_or_name: str | PathLike[str]) -> Path:
    """A file wins over a built-in of the same name; a folder, such as one that --out made, does not.

    A board's folder of versions, or one of the versions, stands for its scenario.
    """
    path = Path(path_or_name)
    name = str(path_or_name)
    if name in BUILTIN and not path.is_file():
        return Path(__file__).parent / "builtin" / f"{name}.json"
    if path.is_dir() and (stored := file_in(path, SCENARIO)).is_file():
        return stored
    return path


def _content(path: Path) -> bytes:
    try:
        require_at_most(path.stat().st_size, MAX_FILE_BYTES, "bytes in the file")
    except FileNotFoundError:
        hint = "" if path.suffix else suggestion(path.name, BUILTIN)
        raise InputError(f"no such file or built-in scenario (see `bidspan list`){hint}") from None
    require_memory(2 * path.stat().st_size, "reading it")
    with path.open("rb") as file:
        content = file.read() if path.is_file() else file.read(MAX_FILE_BYTES + 1)  # A pipe has no size.
    require_at_most(len(content), MAX_FILE_BYTES, "bytes in the file")
    if not content or content.isspace():
        raise InputError("the file is empty")
    return content


def _load(path: Path, format: str | None, encoding: str | None) -> _Tables | _Document:
    """What the file or folder holds, in the given `format` or else in the one that is recognised."""
    if path.is_dir():
        return _Tables(_folder_sheets(path, encoding))
    content = _content(path)
    suffix = _format_by_suffix(path, content)
    format = format or _recognise_bytes(content, suffix)
    if format == "xlsx":
        return _Tables(workbook_sheets(content))
    if format == "dax":
        return _Document(format, content if encoding is None else decode_text(content, encoding)[0])
    text, encoding = decode_text(content, encoding or ("UTF-8" if suffix == "json" else None))
    del content
    format = format or _recognise_text(text, suffix)
    require_memory(_GROWTH.get(format, 1) * len(text), "reading it")
    if format == "table":
        return _Tables([csv_sheet(text)], "" if encoding.lower() == "utf-8" else f"text in {encoding}")
    return _Document(format, text)


def _folder_sheets(folder: Path, encoding: str | None) -> list[Sheet]:
    """Each CSV or TSV file is a sheet of its name. A plan that was written into the folder is none."""
    files = [file for file in sorted(folder.iterdir()) if file.suffix.lower() in (".csv", ".tsv")]
    if (folder / RESULT).is_file():
        files = [file for file in files if file.name != "schedule.csv"]
    if not files:
        raise InputError("this folder holds no scenario and no CSV files")
    require_distinct([file.stem.casefold() for file in files], "table")
    require_memory(_GROWTH["table"] * sum(file.stat().st_size for file in files), "reading it")
    sheets = []
    for file in files:
        try:
            sheets.append(csv_sheet(decode_text(_content(file), encoding)[0], file.stem))
        except InputError as error:
            raise InputError(f"{file.name}: {error}") from None
    return sheets


def _parse(document: _Document, answers: Answers) -> ParsedScenario:
    format, content = document
    skips_labels = format == "dot" and answers.roles == {"label": "skip"}
    if answers.assumed or (answers.roles and not skips_labels):
        raise InputError(
            "--skip and --assume concern columns or sheets, as --column does, but this is no table"
        )
    if format == "dax" or isinstance(content, bytes):
        return read_dax(content)
    if format == "dot":
        return read_dot(content, labels=not skips_labels)
    if format in _FROM_TEXT:
        return _FROM_TEXT[format](content)
    lines = read_lines(content)
    return _FROM_NUMBERS[format](lines) if format else _only_reading(lines)


def _format_by_suffix(path: Path, content: bytes) -> str:
    """The format that the suffix stands for, or else the suffix itself."""
    suffix = path.suffix[1:].lower()
    if suffix == "xls" and not content.startswith((XLS_SIGNATURE, b"PK")):  # As some ERP systems export.
        if _MARKUP.match(content):
            raise InputError(
                "this is a web page or XML, named like a workbook: open it, and save it as .xlsx"
            )
        return "table"
    return _ALIASES.get(suffix, suffix)


def _recognise_bytes(content: bytes, suffix: str) -> str | None:
    """The formats that are not read as text: workbooks and XML."""
    if suffix == "xlsx" or content.startswith(b"PK\x03\x04"):
        return "xlsx"
    if suffix == "dax" or (suffix != "table" and _XML.match(content)):
        return "dax"
    return None


def _recognise_text(text: str, suffix: str) -> str | None:
    """The format, or None for lines of numbers, which several formats share."""
    if suffix == "json" or (suffix not in FORMATS and re.match(r"\s*\{", text)):
        keys = decode_json(text, dict[str, msgspec.Raw])
        if "schedule" in keys and "jobs" not in keys:
            raise InputError("this is a result, not a scenario")
        if "workflow" in keys:
            return "wfformat"
        return "saga" if "task_graph" in keys else "json"
    if suffix in FORMATS:
        return suffix
    top = text[:_SEARCHED_CHARACTERS]
    if re.search(r"^\s*PRECEDENCE RELATIONS", top, re.MULTILINE):
        return "psplib"
    if re.search(r"(^|\*/)[ \t]*(strict\s+)?(di)?graph\b[^\n{]*\s*\{", top, re.IGNORECASE | re.MULTILINE):
        return "dot"
    lines = top.replace("\r", "\n")
    numbers = re.search(r"^[ \t]*\d[\d \t.]*(#.*)?$", lines, re.MULTILINE)
    if numbers and TAILLARD_CAPTION.search(lines[numbers.end() :]):
        return "taillard"
    weakest = HeaderRank.JOB if numbers else HeaderRank.TIME_OR_ORDER  # A shop's title may speak of times.
    without_comments = re.sub(r"(?m)^\s*#.*", "", top)
    if separator(without_comments, weakest):
        return "table"
    if numbers:
        return None
    raise InputError(f"the format is not recognised; name it with --format ({', '.join(FORMATS)})")


def _only_reading(lines: Lines) -> ParsedScenario:
    """The header tells the formats apart, except that both kinds of shop may have two numbers there."""
    header = lines.row(0)
    if len(header) == 1:
        return read_stg(lines)
    if len(header) in (5, 6):
        return taillard_shop(lines)
    if len(header) == 3:
        has_arcs = lines.rows > 1 and len(lines.row(1)) == 2
        return read_birgin(lines) if has_arcs or header[1] == 0 else read_flexible_shop(lines)
    readings = []
    errors = {}
    for format in ("jobshop", "fjs"):
        try:
            readings.append(_FROM_NUMBERS[format](lines))
        except InputError as error:
            errors[str(error)] = format
    if len(readings) > 1:
        raise InputError(
            "this reads as a job shop and as a flexible one: add --format jobshop or --format fjs"
        )
    if not readings and lines.rows - 1 != header[0]:  # With a line per job, it is a damaged shop.
        with suppress(InputError):
            return taillard_shop(lines)
    if not readings:
        causes = [f"read as {format}, {cause}" for cause, format in errors.items()]
        raise InputError("; ".join(causes if len(causes) > 1 else errors))
    return readings[0]
