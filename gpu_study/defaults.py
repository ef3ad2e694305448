"""Defaults that `--help` shows too, and must reach without importing the package's libraries."""

TIMEOUT = 120.0  # seconds for one round of one case
THRESHOLD = "3%"  # the least change that a comparison counts
