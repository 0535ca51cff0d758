defaults: [standard]

_target_: pointdg.transforms.mixing.RSMix
chance: 0.5  # that a ball of a cloud gives way to one of another cloud, with its share of the label
largest_share: 0.5  # of the points
