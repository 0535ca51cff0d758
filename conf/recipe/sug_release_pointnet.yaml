# @package _global_
# SUG's recipe on the network of its code, for its tables.
defaults: [sug_pointnet]

backbone: {t_net_start: random}
head: {norm: none, dropout: [0.7, 0.7]}
