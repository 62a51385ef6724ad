"""One writer for each place that a run's events go to."""
