# @package _global_
backbone: {t_nets: true}
head: {widths: [], dropout: []}
method: {head_lr_scale: 2.0}
data: {batch_size: 64}
optimizer: {lr: 1.0e-4, final_lr: 1.0e-5, weight_decay: 5.0e-4}
trainer: {max_epochs: 200}
