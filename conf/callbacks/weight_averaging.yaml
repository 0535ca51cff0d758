weight_averaging:
  _target_: pointdg.training.callbacks.MovingAverage
  decay: 0.999
