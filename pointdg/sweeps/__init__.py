"""Many runs at once: experiments, their jobs, launchers, and the tables that the runs fill."""
