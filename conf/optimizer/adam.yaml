_target_: torch.optim.Adam  # with the rates of config.yaml, or of the recipe
