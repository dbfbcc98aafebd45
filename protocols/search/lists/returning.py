"""The change to a list that takes back one of a replan's moves. Others would seldom hit on it."""

from bidspan.protocols.draws import below
from bidspan.protocols.search.lists.moves import END, FIRST, LAST, Editor, give, shift
from bidspan.protocols.search.move_costs import NO_JOB, OldQueues, old_neighbour
from bidspan.scenarios.support.arrays import signed
from bidspan.scenarios.support.compiled import called
from bidspan.scenarios.timing.graph import Options


@called
def return_job(editor: Editor, options: Options, old: OldQueues, key: int) -> None:
    """Put one of the moved jobs between its old neighbours."""
    runs = editor.runs
    editor.changed[FIRST] = editor.bounds[END]
    editor.changed[LAST] = editor.bounds[FIRST]
    job = signed(old.moved[below(key, 0, old.moved_count[0])])
    if not give(editor, options, job, signed(old.jobs[job].node)):
        return
    for step in range(-1, 2, 2):
        other = old_neighbour(old, job, step)
        if other != NO_JOB and (signed(runs[job].place) - signed(runs[other].place)) * step > 0:
            shift(editor, job, signed(runs[other].place))
