defaults: [standard]

corruption:
  _target_: pointdg.transforms.corruptions.MetaSetsTasks
  density: [1.3, 1.4, 1.6]
  dropping: [0.24, 0.36, 0.45]
  occlusion: [0.017, 0.022, 0.035]
  occlusion_cells: null  # pixels; or strips or bands, as in the papers' code
