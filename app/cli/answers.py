"""`bidspan why`, `bidspan diff` and `bidspan promise`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import bidspan
from bidspan.cli import options

Plan = Annotated[Path, Argument(help="A result.json, or the folder that holds one.")]
AsJson = Annotated[bool, Option("--json", help="Print the answer as JSON, and nothing else.")]


def why(
    plan: Plan,
    order: Annotated[str | None, Argument(help="Without one: what held up the late orders most.")] = None,
    as_json: AsJson = False,
) -> None:
    """Say why an order ends when it does."""
    if not as_json:
        typer.echo(bidspan.why(plan, order))
        return
    import msgspec

    from bidspan.answers.why import order_named, stories_of
    from bidspan.reports.words import late_orders
    from bidspan.results.storage import as_result

    result = as_result(plan)
    orders = late_orders(result)[0] if order is None else [order_named(result, order)]
    stories = dict(zip((each.id for each in orders), stories_of(result, orders), strict=True))
    typer.echo(msgspec.json.encode(stories))


def diff(first: Plan, second: Plan, as_json: AsJson = False) -> None:
    """Compare two plans: the orders won and lost, and the jobs moved."""
    import msgspec

    difference = bidspan.diff(first, second)
    typer.echo(msgspec.json.encode(difference) if as_json else difference.text)


@options.with_reading
def promise(
    source: options.Source,
    start: Annotated[
        Path, Option(metavar="RESULT", help="The plan in force: a result, or its schedule.xlsx.")
    ],
    at: Annotated[str, Option(metavar="TIME", help="The time or date now.")],
    product: Annotated[str | None, Option(help="What is ordered: a product of the workbook.")] = None,
    repeat: Annotated[str | None, Option(metavar="ORDER", help="Or the same as in this order.")] = None,
    step: Annotated[
        list[str] | None,
        Option(metavar="MACHINE=TIME", help="Or each step in turn, as in 'mill 1|mill 2=45'."),
    ] = None,
    quantity: Annotated[float, Option(help="How many pieces. A step's time is for one.")] = 1,
    family: Annotated[str | None, Option(help="The family of the steps, for their set-ups.")] = None,
    freeze: Annotated[
        str | None, Option(metavar="TIME", help="Leave the plan alone for so long after --at, as in 2d.")
    ] = None,
    name: Annotated[str | None, Option(help="The order's name, which it needs to be taken.")] = None,
    due: Annotated[
        str | None,
        Option(metavar="TIME", help="Take the order with this due date.  [default: the one found]"),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Take the order: write a plan that keeps its date.")
    ] = None,
    force: options.Force = False,
    reading: options.Reading = options.NO_READING,
    as_json: AsJson = False,
) -> None:
    """Find the earliest date for a new order that delays no other."""
    import msgspec

    from bidspan.reports.outputs import check_outputs, outputs_in, write_outputs
    from bidspan.solving.start import require_start_safe

    if out is not None:
        if name is None:
            raise bidspan.InputError("to take the order, give the --name that it will have in the workbook")
        require_start_safe(start, out)
        check_outputs(outputs_in(out), force, [Path(source)])
    answer = bidspan.promise(
        source,
        start,
        at,
        product=product,
        repeat=repeat,
        steps=step or (),
        quantity=quantity,
        family=family,
        freeze=freeze,
        name=name,
        accept=out is not None,
        due=due,
        **reading,
    )
    text = answer.text
    if out is not None and answer.plan:
        write_outputs(answer.plan, out, force=force)
        text += f"\nAdd it to {source} with that date, and go on from the plan in {out}."
    typer.echo(msgspec.json.encode(answer) if as_json else text)
