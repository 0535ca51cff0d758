# @package _global_
benchmark:
  _target_: pointdg.data.benchmarks.sim2real.Sim2Real
  variants: [scanobjectnn, scanobjectnn_bg, scanobjectnn_hard]  # or available

data:
  num_points: 2048
