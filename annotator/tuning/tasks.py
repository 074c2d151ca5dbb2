from annotator.jobs.registry import JobKind
from annotator.tuning.models import EXPERIMENT
from annotator.tuning.running import run_experiment

JOB_KINDS = [JobKind(EXPERIMENT, run_experiment)]
