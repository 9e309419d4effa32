"""Times frankenface beside PyTorch: `python -m benchmarks.run`."""
