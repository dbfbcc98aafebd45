"""A small joinery as a workbook, for a planner to fill with their own."""

from datetime import date, datetime

from bidspan.scenarios.formats.tables.workbook_writing import Sheets

TEMPLATE: Sheets = {
    "Jobs": [
        (
            "Order",
            "Step",
            "Machine",
            "Minutes per piece",
            "Setup",
            "Family",
            "Resources needed",
            "Wait after",
            "Notes",
        ),
        ("A17", 10, "saw", 6, None, "oak", "operator", None, "A row for each step of an order."),
        (
            "A17",
            20,
            "mill 1",
            12,
            15,
            "oak",
            "operator",
            None,
            "Two rows for one step: either machine will do.",
        ),
        ("A17", 20, "mill 2", 15, 10, "oak", "operator", None, "Setup is the step's own, in minutes."),
        ("A17", 30, "paint", 5, None, "white", None, "4 h", "The paint dries before the next step."),
        ("A17", 40, "bench", 8, None, None, "operator", None, None),
        ("B20", 10, "saw", 4, None, "pine", "operator", None, "Family decides the time on the sheet Setups."),
        ("B20", 20, "mill 1", 9, 15, "pine", "operator", None, None),
        ("B20", 30, "paint", 3, None, "black", None, "4 h", None),
        ("B20", 40, "bench", 5, None, None, "operator", None, None),
        ("C05", 10, "saw", 10, None, "oak", "operator", None, None),
        ("C05", 20, "mill 1", 20, 15, "oak", "operator", None, None),
        ("C05", 20, "mill 2", 22, 10, "oak", "operator", None, None),
        ("C05", 30, "bench", 15, None, None, "operator: 2", None, "This one takes two operators."),
    ],
    "Orders": [
        ("Order", "Quantity", "Release", "Due", "Weight", "Notes"),
        ("A17", 20, None, datetime(2027, 1, 5, 12), 2, "Weight says how much its lateness counts."),
        ("B20", 30, None, date(2027, 1, 7), 1, "A day without a time is due by its end."),
        (
            "C05",
            8,
            datetime(2027, 1, 4, 10),
            datetime(2027, 1, 7, 12),
            1,
            "Nothing starts before its release.",
        ),
    ],
    "Machines": [
        ("Machine", "Shifts", "Family", "Notes"),
        ("saw", None, "oak", "Family is what it is set up for at the start."),
        ("mill 1", "Mon-Fri 06:00-22:00; Sat 06:00-12:00", None, "Without shifts, those in Settings hold."),
        ("mill 2", None, None, None),
        ("paint", None, "white", None),
        ("bench", None, None, None),
    ],
    "Setups": [
        ("Machine", "From", "To", "Minutes", "Notes"),
        ("saw", "*", "*", 10, "* is any other family."),
        ("paint", "white", "black", 15, None),
        ("paint", "black", "white", 45, None),
    ],
    "Resources": [
        ("Resource", "Capacity", "Notes"),
        ("operator", 3, "People or tools that the steps share."),
    ],
    "Holidays": [
        ("Machine", "From", "To", "Notes"),
        (None, date(2027, 1, 6), None, "No machine: the whole plant. No end: that day."),
        ("mill 2", datetime(2027, 1, 4, 12), datetime(2027, 1, 4, 14), "Maintenance, or a breakdown."),
    ],
    "Settings": [
        ("Setting", "Value", "Notes"),
        ("start", datetime(2027, 1, 4, 6), "When the plan begins."),
        ("unit", "minutes", "What a plain number means. A cell may also say 2:30 or 3 h."),
        ("shifts", "Mon-Fri 06:00-14:00", "For machines without shifts of their own."),
    ],
}
