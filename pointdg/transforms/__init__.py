"""Augmentations of whole batches (B, N, 3) of z-up clouds, on their own device, from PyTorch's global generator."""
