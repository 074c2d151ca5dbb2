from annotator.jobs.registry import JobKind
from annotator.modes.proposing import PROPOSING, run_proposing

JOB_KINDS = [JobKind(PROPOSING, run_proposing)]
