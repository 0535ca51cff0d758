"""One run: plan, fit, score."""
