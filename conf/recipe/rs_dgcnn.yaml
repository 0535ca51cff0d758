# @package _global_
# None is public, so it has that of the method which it is compared with.
defaults: [defrec_dgcnn]
