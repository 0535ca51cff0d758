# @package _global_
optimizer: {weight_decay: 5.0e-4}
trainer: {max_epochs: 120}  # MetaSets' 40 epochs of three passes each
