# @package _global_
data: {epoch_steps: 200}
optimizer: {_target_: torch.optim.AdamW, lr: 1.0e-3, final_lr: 0.0, weight_decay: 0.05}
trainer: {max_epochs: 10, precision: auto}
