# The recipe's schedule, or else that of config.yaml.
