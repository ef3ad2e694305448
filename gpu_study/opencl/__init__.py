"""Everything that calls OpenCL. In a study, it runs in the worker process."""
