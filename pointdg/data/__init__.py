"""Benchmarks, readers, the cache and the batches that methods train on."""
