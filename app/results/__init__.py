"""`Result`: how one is assembled from a plan, read back from a file, and checked."""
