# @package _global_
head: {widths: [], dropout: []}
data: {batch_size: 48, epoch_steps: 250}
optimizer: {_target_: torch.optim.AdamW, lr: 3.0e-3, final_lr: 0.0, weight_decay: 0.3}
trainer: {max_epochs: 20, precision: auto}
