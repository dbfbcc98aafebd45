"""What a column's title means, judged by its words: whatever the case, units and brackets.

A new kind of column is one more entry in `_MEANINGS`.
"""

import re
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple


class Role(Enum):
    NAME = auto()
    ROW_NUMBER = auto()
    """Predecessors may refer to it, but it names no job."""
    AFTER = auto()
    BEFORE = auto()
    RELEASE = auto()
    TIME = auto()
    MACHINE = auto()
    NODE = auto()
    """Said to be a node, by `[node]` in its title or by `--nodes`."""
    ORDER = auto()
    UNSUPPORTED = auto()
    """It would change the plan, in a way that the model cannot express."""
    LABEL = auto()
    """Skipped as a description, though a machine might have this name too."""
    SKIPPED = auto()
    UNKNOWN = auto()


class Meaning(NamedTuple):
    """A title has this meaning if it is one of `phrases`, written without spaces, or has a keyword in it."""

    role: Role
    phrases: str = ""
    keywords: str = ""
    question: str = ""
    neutral: tuple[float, ...] = ()
    """Values with which an unsupported column changes nothing."""


NODE_MARK = " [node]"
NODE, SKIPPED, UNKNOWN = Meaning(Role.NODE), Meaning(Role.SKIPPED), Meaning(Role.UNKNOWN)
_TIME = Meaning(
    Role.TIME,
    "time times duration durations dur work effort runtime run processing process execution cycle estimate "
    "optimistic mostlikely likely pessimistic bestcase worstcase max",
    "duration",
)
_QUANTITY = Meaning(
    Role.UNSUPPORTED,
    "pieces pcs units count amount batch batchsize lotsize demand",
    "quantity qty",
    "holds quantities: are the times per piece? If so, multiply them out first",
    (1,),
)
# Where several columns name the jobs, the earliest phrase here wins.
_NAME = Meaning(Role.NAME, "job jobs task tasks activity activities operation op step id name")
_MEANINGS = (
    _NAME,
    Meaning(
        Role.ROW_NUMBER, "# no nr num number row index idx pos sno srno slno serial uid uniqueid wbs outline"
    ),
    Meaning(
        Role.AFTER,
        "after predecessors predecessor pred preds dependson dependencies dependency depends deps parents "
        "parent needs follows precededby prerequisites prerequisite blockedby",
        "predecessors predecessor",
    ),
    Meaning(Role.BEFORE, "before successors successor children precedes followedby blocks"),
    Meaning(Role.RELEASE, "release released earlieststart notbefore ready arrival availablefrom"),
    Meaning(
        Role.MACHINE, "machine machines node resource resources workcenter workcentre workstation station"
    ),
    Meaning(Role.ORDER, "order orders workorder wo part product"),
    _QUANTITY,
    Meaning(
        Role.UNSUPPORTED,
        "delivery ship promised required needby finishby latestfinish",
        "due deadline",
        "holds due dates, but only the makespan is minimised",
    ),
    Meaning(
        Role.UNSUPPORTED,
        keywords="setup setups changeover",
        question="holds set-ups: add them to the times first",
        neutral=(0,),
    ),
    Meaning(Role.UNSUPPORTED, "family", question="holds families, but set-ups between them are not planned"),
    Meaning(
        Role.UNSUPPORTED,
        "lag delay wait waiting transfer transport data",
        question="holds delays between jobs, which a table cannot give",
        neutral=(0,),
    ),
    Meaning(
        Role.UNSUPPORTED,
        "cores cpus gpus threads memory mem ram capacity workers operators people crewsize",
        question="holds what a job needs, but a job takes exactly one node",
        neutral=(0, 1),
    ),
    Meaning(
        Role.UNSUPPORTED, "weight", question="holds weights: if they are times, title it `time`", neutral=(1,)
    ),
    Meaning(
        Role.UNSUPPORTED,
        "owner assignee assignedto operator responsible",
        question="says who does each job: if they do one at a time, title it `machine`",
    ),
    Meaning(
        Role.UNSUPPORTED, "sequence seq", question="orders the jobs: name their predecessors under `after`"
    ),
    Meaning(
        Role.SKIPPED,
        "notes note remarks remark comments comment description details start begin end started finished "
        "done complete completed completion progress prio rank slack float revenue sum average avg mean",
        "cost costs price budget profit total totals subtotal priority % percent date actual baseline",
    ),
    Meaning(
        Role.LABEL,
        "finish label status state type category group phase project customer client material "
        "colour color location department coordinator weblink url",
    ),
    _TIME,
)
_BY_PHRASE = {phrase: meaning for meaning in _MEANINGS for phrase in meaning.phrases.split()}
_BY_KEYWORD = {keyword: meaning for meaning in _MEANINGS for keyword in meaning.keywords.split()}

_UNITS = {
    spelling: spellings.split()[0]
    for spellings in (
        "milliseconds ms",
        "seconds secs sec s",
        "minutes mins min m",
        "hours hour hrs hr h",
        "days day d",
        "weeks week wks wk w",
    )
    for spelling in spellings.split()
}
_FILLERS = re.compile("in|of|the|planned|estimated|est|expected|working|immediate|ids?|names?|n[or]|number|#")
_BRACKETS = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")


def words(text: str) -> list[str]:
    """The words outside brackets, or those inside if there are no others. `TaskName` has two."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text[:200]).casefold().replace("set-up", "setup")
    word = r"[^\W\d_]+|\d+|[%#]"
    return re.findall(word, _BRACKETS.sub(" ", spaced)) or re.findall(word, spaced)


def is_measure(word: str) -> bool:
    """Whether the word only says that something is a time, or in what unit."""
    return word in _UNITS or word in ("time", "duration")


@lru_cache(4096)
def meaning_of(title: str) -> Meaning:
    if title.endswith(NODE_MARK):
        return NODE
    every = words(title)
    plain = [word for word in every if not _FILLERS.fullmatch(word)]
    counts = every[:2] in (["number", "of"], ["no", "of"])
    for phrase in (every, plain):
        if found := _BY_PHRASE.get("".join(phrase)):
            return _QUANTITY if counts and found.role in (Role.NAME, Role.MACHINE, Role.ORDER) else found
    subject = [word for word in plain if not is_measure(word) and word != "date"]
    # A letter is a unit only beside a time: "Release h" is one, but "Machine H" and "H" are nodes.
    measured = any(is_measure(word) and len(word) > 1 for word in plain)
    if found := _BY_PHRASE.get("".join(subject)):
        if found.role not in (Role.NAME, Role.MACHINE, Role.ROW_NUMBER, Role.ORDER, Role.LABEL):
            return found
        if measured:
            return _TIME if found.role in (Role.NAME, Role.MACHINE) else found
    if keyed := [_BY_KEYWORD[word] for word in every if word in _BY_KEYWORD]:
        return min(keyed, key=_MEANINGS.index)
    return _TIME if measured and not subject else UNKNOWN


def name_rank(title: str) -> tuple[int, bool, int]:
    """Sorts the titles of columns that name jobs, the best first."""
    every, phrases = words(title), _NAME.phrases.split()
    first = min((phrases.index(word) for word in every if word in phrases), default=0)
    return first, "name" in every, len(every)


def unit_of(title: str) -> str | None:
    """The unit of time at the end of a title, as in "saw (min)" or "Duration in days"."""
    found = re.search(r"[(\[]\s*(?:in )?([a-z]+)\.?\s*[)\]]$|(?:^|[\s_/])([a-z]{3,})$", title.casefold())
    return _UNITS.get(found[1] or found[2]) if found else None
