"""The problem, its schedules, the checker, bounds, file formats and generators."""
