# The Python packages match pyproject.toml; a test holds the two together.
name: gpu-study
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  - pip
  # OpenCL: a CPU runtime, and the machine's own drivers. On x86-64 the Makefile adds Intel's runtime.
  - pocl-cpu>=7
  - ocl-icd-system
  - cachetools>=5.3
  - click>=8.1.7
  - cloudpickle>=3.0
  - ipykernel>=6.29
  - ipython>=8.20
  - jinja2>=3.1.4
  - jupyter_client>=8.6
  - jupyterlab>=4.3
  - lazy-loader>=0.4
  - loky>=3.5.5
  - markupsafe>=2.1
  - matplotlib-base>=3.9
  - mistune>=3.0.2
  - nbclient>=0.10
  - nbformat>=5.10.4
  - numpy>=2.0
  - nvidia-ml-py>=12.560
  - pandas>=2.2.3
  - papermill>=2.6
  - pillow>=10.0
  - psutil>=6.0
  - pygments>=2.17
  - pyopencl>=2025.1
  - pyyaml>=6.0.2
  - scipy>=1.14
  - tqdm>=4.66.5
  - traitlets>=5.14
