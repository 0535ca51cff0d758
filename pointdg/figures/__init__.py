"""Pictures of data and of trained models."""
