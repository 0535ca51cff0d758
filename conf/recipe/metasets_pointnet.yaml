# @package _global_
backbone: {t_nets: true}
head: {dropout: [0.7, 0.7], slope: 0.01}
optimizer: {weight_decay: 5.0e-4}
trainer: {max_epochs: 120}  # MetaSets' 40 epochs of three passes each
