"""The two runtimes that start agents and carry their messages."""
