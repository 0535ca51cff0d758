# Lightning's WandbLogger, with a run's results too. Nothing is uploaded unless the mode is online.
_target_: pointdg.training.dashboard.Dashboard
save_dir: ${output_dir}
mode: ${oc.env:WANDB_MODE,offline}
project: ${oc.env:WANDB_PROJECT,pointdg}
entity: null
group: null  # by default the experiment
objects: 8  # misclassified objects to show in 3D, for each domain
