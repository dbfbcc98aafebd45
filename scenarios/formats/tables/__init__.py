"""Tables: `sheets` gives the cells, `workbook` and `titles` their meanings, and `jobs` the scenario."""
