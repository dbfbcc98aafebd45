"""Many runs as one experiment: comparisons, scaling and faults, on one harness."""
