"""`bidspan list`: the built-in scenarios."""

import typer


def list_builtins() -> None:
    """Name the built-in scenarios."""
    from bidspan.scenarios.reading import BUILTIN, read

    typer.echo(f"{'name':<10} {'jobs':>4} {'nodes':>5}  what it is")
    for name, description in BUILTIN.items():
        scenario = read(name)
        typer.echo(f"{name:<10} {len(scenario.jobs):>4} {len(scenario.nodes):>5}  {description}")
