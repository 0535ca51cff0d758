_target_: torch.optim.Adam
lr: 1.0e-3
final_lr: 1.0e-5  # where the schedule ends
weight_decay: 1.0e-4
