# @package _global_
# Its code has the encoder of GAST, and points to it for adaptation.
defaults: [gast_dgcnn]
