_target_: torch.optim.SGD
lr: 0.02
final_lr: 2.0e-4  # where the schedule ends
momentum: 0.9
weight_decay: 1.0e-4
