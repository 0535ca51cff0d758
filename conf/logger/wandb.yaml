# Weights & Biases, beside the CSV files. Nothing is uploaded unless the mode is online.
name: wandb
mode: ${oc.env:WANDB_MODE,offline}
project: ${oc.env:WANDB_PROJECT,pointdg}
entity: null
group: null  # by default the experiment
objects: 8  # misclassified objects to show in 3D, for each domain
