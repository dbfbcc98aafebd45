"""The rules by which brokers improve a whole schedule."""
