"""The search for the wider model, in which a solution is a list of jobs and a node for each."""
