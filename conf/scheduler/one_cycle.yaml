_target_: pointdg.methods.schedules.OneCycle
interval: step
warmup: 0.3  # the share of the steps in which the rate rises
