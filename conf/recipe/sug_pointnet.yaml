# @package _global_
backbone: {t_nets: true}
data: {batch_size: 64}
optimizer: {lr: 1.0e-4, final_lr: 0.0, weight_decay: 1.0e-4}
trainer: {max_epochs: 200}
