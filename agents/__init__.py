"""State machines that hold state and act. They know no Ray, no clock and no files."""
