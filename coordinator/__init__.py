"""The run driver, its stop rule and checkpoints; the market's rounds; and the two runtimes."""
