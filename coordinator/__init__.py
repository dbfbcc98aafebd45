"""Rounds, episodes, membership, checkpoints, and the two runtimes that carry messages."""
