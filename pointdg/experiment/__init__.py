"""One run, from its config to its results, and sweeps of runs."""
