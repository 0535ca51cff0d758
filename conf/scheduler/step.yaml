_target_: pointdg.methods.schedules.Step
interval: epoch
step_size: 20
gamma: 0.7
