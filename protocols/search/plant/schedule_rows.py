"""A plant's fast paths hold a schedule as one array, with a column for each job and these rows."""

MODE = 0
"""Without times by person, a job's modes are numbered as its options are."""
START = 1
FINISH = 2
