"""The XCS classifier system, and the two ways in which it sees a scheduling problem."""
