# @package _global_
optimizer: {lr: 1.0e-3, final_lr: 0.0, weight_decay: 5.0e-5}
trainer: {max_epochs: 200}
