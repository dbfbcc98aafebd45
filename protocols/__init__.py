"""Messages, and the rules as pure functions: bids, payments, estimates and moves."""
