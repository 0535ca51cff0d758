# The recipe's optimiser, or else that of config.yaml.
