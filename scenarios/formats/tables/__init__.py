"""Tables: `sheets` gives the cells, `titles` and `header` their meanings, and `jobs` the scenario."""
