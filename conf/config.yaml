defaults:
  - _self_
  - benchmark: pointda
  - optional source: null  # any domain of the benchmark, with or without a file in source/
  - backbone: dgcnn
  - augment: standard
  - calibration: scans
  - trainer: default
  - callbacks: none
  - logger: csv
  - method: source_only
  - optional recipe: ${method}_${backbone}
  - optimizer: default
  - scheduler: default
  - experiment: null  # an overlay, or a table to sweep

seed: 0
output_dir: null  # outputs/<method>_<backbone>_<source>_seed<seed>_<hash>
target: null  # an unlabelled domain to adapt to
init_from: null  # a checkpoint to fine-tune
selection: source_val  # or last, or mmd_plateau
track_targets: false  # score the targets after every epoch, for the record only

plateau:  # selection=mmd_plateau stops once the MMD of `epochs` epochs spans less than `tolerance` of its mean
  epochs: 5
  tolerance: 0.05

data:
  root: null  # ./data
  cache_dir: null  # $POINTDG_CACHE, or the user's cache folder
  sources: null  # several domains to train on, as [a,b]
  batch_size: 32  # objects per sub-domain or view, and per process
  num_points: 1024
  dense_points: null  # train on fresh samples of up to this many points of each object, if the source has them
  align: true
  up: null  # the files' up axis: y, or {scans:y,cad:z}
  clean: null  # remove holes and strays; by default in your own data, and not in the published benchmarks
  columns: null  # x, y and z in tables of points: [px,py,pz], [2,3,4] or {scans:[px,py,pz]}
  keep_scale: null  # true tells objects apart by their size too
  units: null  # for keep_scale, of the files that name none: mm (the default), cm, m, in, ft, um or {scans:m,cad:in}
  any_orientation: null  # true if no axis points up: each cloud is turned into its own principal axes
  remove_background: null  # true takes tables and walls out of the scans that a trained model is given
  scans: null  # a folder of your own scans, labelled or not, for method=self_training to adapt to
  scans_up: null  # their up axis, columns and unit; by default those of the other files
  scans_columns: null
  scans_units: null
  target_split: null  # test, train or all; by default the test split, or all of a target that has none
  val_fraction: 0.1
  val_scans: null  # hold no object out, and validate on this many fixed simulated scans of the training objects
  epoch_steps: null  # the batches in an epoch, however large the source is; by default one pass over it
  epoch_counts: objects  # or clouds: every view counts, so all methods see equally many
  split:  # into sub-domains, for the methods that use them
    by: null  # random, geometric, entropy or cluster; by default the sources if several, else random
    count: 2
  subset:  # train on one of `count` parts of the source
    by: null
    count: 4
  split_checkpoint: null  # the source-only model for entropy and cluster; by default one is trained

calibration:  # of the confidence, after training. It changes no weight
  augment: null  # makes scans of the source's validation objects
  scans_per_object: 4
  max_scans: 1000
  reject: null  # answer "unknown" for whatever is stranger than all but this share of those scans

model:
  _target_: pointdg.models.pooled.PooledClassifier

method:
  label_smoothing: 0.0
  balanced: false  # draw every class equally often

optimizer:  # recipes change these
  _target_: torch.optim.Adam
  lr: 1.0e-3
  final_lr: 1.0e-5  # where the schedule ends
  weight_decay: 1.0e-4

scheduler:  # and these
  _target_: pointdg.methods.schedules.Cosine
  interval: epoch

callbacks: {}  # by name: +callbacks.mine._target_=my_package.MyCallback

hydra:
  job:
    name: pointdg
  run:
    dir: ""  # output_dir
  sweep:
    dir: ""  # output_dir, or outputs
    subdir: ""  # by default a run's folder is named for its settings
