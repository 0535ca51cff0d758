"""A name from the changelog of 0.2.0. Runs are in `pointdg.training`."""
