# @package _global_
optimizer: {lr: 5.0e-4, final_lr: 0.0, weight_decay: 1.0e-4}
trainer: {max_epochs: 200}
