# The network's own probabilities.
augment: null
