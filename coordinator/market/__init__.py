"""The coordinator's side of the market: rounds, episodes and membership."""
