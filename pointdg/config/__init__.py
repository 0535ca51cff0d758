"""Settings: composing them with Hydra, their schema, and the files that declare tables."""
