"""What is asked before a table is trusted. Each question is an InputError that names its answers."""

from unicodedata import normalize

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.tables.amounts import BLANKS, plain_amount
from bidspan.scenarios.formats.tables.body import Body
from bidspan.scenarios.formats.tables.doubts import may_be_stages, odd_columns
from bidspan.scenarios.formats.tables.header import Header
from bidspan.scenarios.formats.tables.titles import Role, unit_of, words
from bidspan.scenarios.formats.tables.wording import counted, flag, listed

_ROUTING = "give each step a row with a name of its own, and the step before it under `after`"


def require_one(header: Header, columns: list[int], what: str) -> None:
    if len(columns) > 1:
        titles = [header.titles[column] for column in columns]
        kept = next((title for title in titles if "likely" in words(title)), titles[0])
        raise InputError(
            f"which column is the {what}: {listed(titles)}? "
            f"For {kept!r}, add {flag('skip', [title for title in titles if title != kept])}"
            + f"; if each is a node, {flag('nodes', titles)}"
            * (what == "time")
        )


def require_one_unit(header: Header, columns: list[int]) -> None:
    units = {unit: header.titles[column] for column in columns if (unit := unit_of(header.titles[column]))}
    if len(units) > 1:
        stated = " and ".join(f"{title!r} is in {unit}" for unit, title in units.items())
        raise InputError(f"{stated}: give all times in one unit")


def require_names(body: Body) -> None:
    jobs, header = body.jobs, body.header
    if not all(jobs):
        raise InputError(f"row {body.row[jobs.index('')]}: the job has no name")
    if len(set(jobs)) < len(jobs):
        steps = len(header.columns(Role.NAME, Role.MACHINE, Role.ORDER)) > 1
        first: dict[str, int] = {}
        for name, row in zip(jobs, body.row, strict=True):
            if first.setdefault(name, row) != row:
                hint = f"; if the rows are steps, {_ROUTING}" if steps else ""
                raise InputError(
                    f"row {row}: duplicate job {name!r}, already listed in row {first[name]}{hint}"
                )


def require_one_spelling(body: Body, machines: list[str], distinct: list[str]) -> None:
    """Taken for two machines, "Saw" and "saw" would run their jobs side by side."""
    first: dict[str, str] = {}
    for name in distinct:
        folded = "".join(normalize("NFKC", name).casefold().split()).removesuffix(".0")
        if first.setdefault(folded, name) != name:
            raise InputError(
                f"row {body.row[machines.index(name)]}: are {name!r} and {first[folded]!r} one machine? "
                "Spell them alike, or more differently"
            )


def ask_about_unsupported(body: Body, linked: bool) -> None:
    """`linked` says that the dependencies are spelled out, so that orders imply none."""
    header, questions = body.header, {}
    for column in body.filled(Role.UNSUPPORTED):
        meaning, cells = header.meanings[column], set(body.text[column]).difference(BLANKS)
        if any(plain_amount(cell) not in meaning.neutral for cell in cells):
            questions[header.titles[column]] = meaning.question
    for column in [] if linked else body.filled(Role.ORDER):
        if len(set(body.text[column])) < len(body.row):
            questions[header.titles[column]] = f"groups the jobs: if they follow each other, {_ROUTING}"
    if questions:
        asked = ". ".join(f"Column {title!r} {question}" for title, question in questions.items())
        them = "them" if len(questions) > 1 else "it"
        raise InputError(f"c{asked[1:]}. To plan without {them}, add {flag('skip', list(questions))}")


def ask_about_nodes(body: Body, columns: list[int], linked: bool) -> None:
    """For columns that are nodes only because their titles mean nothing else."""
    header = body.header
    titles = [header.titles[column] for column in columns]
    odd = {titles[place]: reason for place, reason in odd_columns(titles, body.times).items()}
    recorded = any({"start", "begin"} & set(words(header.titles[c])) for c in header.columns(Role.SKIPPED))
    for column in body.filled(Role.LABEL):
        if recorded and "finish" in words(header.titles[column]):
            continue
        if all(cell in BLANKS or plain_amount(cell) is not None for cell in body.text[column]):
            odd[header.titles[column]] = "holds numbers under a title that usually describes the job"
    if odd:
        reasons = "; ".join(f"{title!r} {reason}" for title, reason in list(odd.items())[:10])
        question = "are {} nodes" if len(odd) > 1 else "is {} a node"
        raise InputError(
            f"{question.format(counted('column', list(odd)))}? {reasons}. "
            f"If so, add {flag('nodes', list(dict.fromkeys([*titles, *odd])))}; "
            f"if not, {flag('skip', list(odd))}"
        )
    if not linked and may_be_stages(titles, body.times):
        raise InputError(
            f"are {listed(titles)} alternatives, of which each job needs one, or stages that each job visits "
            f"in turn? For alternatives, add {flag('nodes', titles)}; for stages, {_ROUTING}"
        )
