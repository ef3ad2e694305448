"""Our figures beside those of peers from the same run, and beside their targets."""
