"""The subcommands of `pointdg`. Each has `add_arguments(parser)` and `run(arguments)`."""
