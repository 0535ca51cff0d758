# @package _global_
scheduler: null  # a constant rate
