"""The manual's examples run, and its links lead somewhere."""

import ast
import contextlib
import doctest
import io
import re
import shlex
import sys
import types

import pytest
from support import ROOT
from typer.testing import CliRunner

import bidspan
from bidspan.cli.main import app

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ bidspan (.*)\n((?:[^$\n].*\n|\n)*)", re.MULTILINE)
LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def run_python(text, name, namespace):
    """A comment after a `print` is what it prints."""
    lines = text.splitlines()
    for statement in ast.parse(text).body:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(ast.Module([statement], []), name, "exec"), namespace)
        claimed = lines[statement.end_lineno - 1].partition("  # ")[2]
        if claimed and "print(" in ast.unparse(statement):
            assert printed.getvalue().strip() == claimed


def blocks(page):
    found = BLOCK.findall(page.read_text())
    return [
        (language, title, text)
        for language, title, text in found
        if title or language in ("python", "console")
    ]


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch, ray_session):
    monkeypatch.chdir(tmp_path)
    script = types.ModuleType("__main__")  # As in a user's script, whose classes travel to actors by value.
    monkeypatch.setitem(sys.modules, "__main__", script)
    for language, title, text in blocks(page):
        if title:
            (tmp_path / title).write_text(text)
        elif language == "python":
            run_python(text, page.name, vars(script))
        else:
            for command, shown in COMMAND.findall(text.replace("\\\n", " ")):
                outcome = CliRunner().invoke(app, shlex.split(command, comments=True), catch_exceptions=False)
                assert outcome.exit_code == 0, f"{command}\n{outcome.output}"
                assert not shown.strip() or doctest.OutputChecker().check_output(
                    shown, outcome.output, LOOSELY
                ), command


def test_an_example_that_prints_something_else_than_it_claims_fails():
    run_python("print(8.0, False)  # 8.0 False", "page", {})
    with pytest.raises(AssertionError, match="True"):
        run_python("print(8.0, False)  # 8.0 True", "page", {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}, (
                anchor
            )


def test_the_examples_in_the_public_docstrings():
    runner, finder = doctest.DocTestRunner(), doctest.DocTestFinder()
    for name in bidspan.__all__:
        value = getattr(bidspan, name)
        for test in finder.find(value, name, globs=dict(vars(sys.modules[value.__module__]))):
            runner.run(test)
    assert runner.tries > 0 and runner.failures == 0


def test_ci_runs_the_readmes_test_command():
    command = ".venv/bin/pytest -q"
    assert command in (ROOT / "README.md").read_text() and command in (ROOT / ".ci" / "run").read_text()
