"""The market for real jobs: messages, estimates of times, and the auction of work that has not started."""
