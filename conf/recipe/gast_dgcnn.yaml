# @package _global_
backbone: {pooling: max_mean}
head: {norm: layer}
data: {batch_size: 16}
optimizer: {final_lr: 0.0, weight_decay: 5.0e-5}
trainer: {max_epochs: 300}  # 200 of the first stage, and ten rounds of ten
