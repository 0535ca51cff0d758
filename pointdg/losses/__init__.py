"""Losses and their weights, as pure functions of tensors."""
