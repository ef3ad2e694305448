"""The run folder, and the frames and comparisons computed from it. Nothing here needs OpenCL."""
