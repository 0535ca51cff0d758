"""Domain generalization for 3D point-cloud classifiers."""
