# @package _global_
# SUG's recipe on the network of its code, for its tables.
defaults: [sug_dgcnn]

backbone: {pooling: max_mean}
head: {norm: layer, dropout: [0.4, 0.4]}
