"""`solve`: its keywords, replanning, and the brokers under the run driver."""
