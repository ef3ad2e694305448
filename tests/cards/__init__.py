"""GPUs that are not here: Intel's CPU runtime does their work, behind a description of each."""
