"""From a path to sheets: for a preview, and for reading a workbook again with one more row."""

import pytest

import bidspan
from bidspan import InputError
from bidspan.scenarios.formats.tables.columns import read_table, with_first_row
from bidspan.scenarios.formats.tables.sheets import csv_sheet

JOBS = "job,after,N1\na,,3\nb,a,2\n"


def test_a_folder_has_a_sheet_for_each_file(tmp_path):
    (tmp_path / "Jobs.csv").write_text(JOBS)
    (tmp_path / "Machines.csv").write_text("Machine\nN1\n")
    assert bidspan.preview(tmp_path, rows=1) == [
        ("Jobs", ["job", "after", "N1"], [["a", "", "3"]], 2),
        ("Machines", ["Machine"], [["N1"]], 1),
    ]


def test_the_format_is_recognised_as_for_reading(tmp_path):
    (tmp_path / "export.xls").write_text(JOBS)
    assert bidspan.preview(tmp_path / "export.xls")[0].length == 2
    assert bidspan.preview("weiss-i1") == []
    with pytest.raises(InputError, match=r"missing\.csv: no such file"):
        bidspan.preview(tmp_path / "missing.csv")


def test_a_new_first_row_leaves_units_and_struck_rows_as_they_were():
    sheet = csv_sheet("Order,Qty,Due\n-,pcs,h\nA,1,5\nB,2,6\n", "Orders")._replace(struck=frozenset({4}))
    larger = with_first_row(read_table(sheet), {"Order": "new", "Qty": "7"})
    order, quantity, due, struck = read_table(larger).columns
    assert (order.cells, quantity.cells) == (["new", "A", "B"], ["7", "1", "2"])
    assert (due.unit, struck.cells) == ("hours", ["", "", "yes"])
