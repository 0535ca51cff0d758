"""Plain modules from points (B, N, 3) to logits (B, C): all that inference needs."""
