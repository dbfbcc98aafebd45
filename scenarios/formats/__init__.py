"""Each format of file, from and to a scenario's data."""
