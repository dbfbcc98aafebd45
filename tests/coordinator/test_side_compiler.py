"""The second process that compiles kernels on a first run."""

import os
import sys
from functools import partial

import pytest

from bidspan.coordinator import side_compiler
from bidspan.coordinator.side_compiler import SideCompiler, compiling_beside


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(side_compiler, "cores", lambda: 2)


@pytest.mark.parametrize("can_start", [True, False])
def test_it_is_waited_for(monkeypatch, tmp_path, can_start):
    if not can_start:
        monkeypatch.setattr(sys, "executable", str(tmp_path / "missing"))
    compiler = SideCompiler(partial(os.mkdir, tmp_path / "done"))
    compiler.start()
    compiler.wait()
    assert (tmp_path / "done").exists() == can_start


def test_its_failure_is_silent(tmp_path, capfd):
    compiler = SideCompiler(partial(os.mkdir, tmp_path))
    compiler.start()
    compiler.wait()
    assert capfd.readouterr() == ("", "")


def test_no_process_is_started_unless_something_has_to_be_compiled(tmp_path):
    with compiling_beside(partial(os.mkdir, tmp_path / "done")):
        pass
    assert not (tmp_path / "done").exists()
