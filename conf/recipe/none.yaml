# @package _global_
# The common settings of config.yaml and the backbone, whatever the method.
