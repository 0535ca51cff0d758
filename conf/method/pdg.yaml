# @package _global_
defaults:
  - override /augment: metasets

method:
  _target_: pointdg.methods.pdg.PDG
  part_weight: 0.05
  shape_contrast_weight: 0.01
  part_contrast_weight: 0.01
  temperature: 0.07

model:
  _target_: pointdg.models.parts.PartClassifier
  parts: 8
  part_size: 512  # at most half of the cloud
  templates: 384
  template_std: 0.3  # at the start; at the release's 0.038, attention is uniform for many epochs
  alignment: attention  # or transport
  aggregation: weighted  # or max, or mean
  score: sigmoid  # of the largest logit; or probability
