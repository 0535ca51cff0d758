_target_: pointdg.methods.schedules.Cosine
interval: epoch  # or step
