# @package _global_
optimizer: {final_lr: 0.0, weight_decay: 5.0e-5}
trainer: {max_epochs: 150}
