"""Encoders from points to features, one a file."""
