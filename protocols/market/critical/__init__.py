"""The `critical` scheme: bids with look-ahead, and payments along longest paths."""
