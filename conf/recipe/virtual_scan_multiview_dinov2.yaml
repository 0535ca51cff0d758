# @package _global_
head: {widths: [512], dropout: [0.0]}
data: {epoch_steps: 400}
optimizer: {_target_: torch.optim.AdamW, lr: 8.0e-4, final_lr: 0.0, weight_decay: 0.05}
scheduler: {_target_: pointdg.methods.schedules.OneCycle, interval: step}
trainer: {max_epochs: 5, precision: auto}
