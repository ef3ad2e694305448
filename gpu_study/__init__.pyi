from . import findings as findings
from . import notebook as notebook
from . import plot as plot
from .definition import study as study
from .errors import Skip as Skip
from .errors import StudyError as StudyError
from .measure.discovery import devices as devices
from .measure.start import run as run
from .opencl.launching import Launch as Launch
from .opencl.launching import launch as launch
from .opencl.patterns import submit as submit
from .opencl.pipe import Pipe as Pipe
from .report.sources import source as source
from .store.comparison import compare as compare
from .store.fleet import side_by_side as side_by_side
from .store.frames import Run as Run
from .store.frames import load as load
from .store.frames import runs as runs
from .store.history import history as history
from .studies.every_pattern import every_pattern as every_pattern
from .trial import Trial as Trial

__version__: str
