"""The classic list schedulers, to judge other schedules by."""
