# The protocol of PDG's tables: the whole training split, and the mean of the last five epochs.
reported: last_five
settings: {selection: last, data.val_fraction: 0.0, track_targets: true}
when:
  method=metasets: {data.val_fraction: 0.1}  # It weighs its tasks on held-out source objects.
  method=pointdan: {augment: standard}
