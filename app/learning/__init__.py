"""`learn`: its keywords and their defaults, the market under the run driver, and its result."""
