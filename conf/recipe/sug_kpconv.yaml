# @package _global_
data: {batch_size: 16}
optimizer: {lr: 1.0e-3, final_lr: 0.0, weight_decay: 5.0e-4}
trainer: {max_epochs: 400}
