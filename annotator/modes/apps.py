from django.apps import AppConfig

from annotator.raters.registry import register_filters


class ModesConfig(AppConfig):
    name = "annotator.modes"

    def ready(self) -> None:
        from annotator.jobs.registry import register_job_kinds

        register_filters("annotator.modes.filters.FILTERS")
        register_job_kinds("annotator.modes.tasks.JOB_KINDS")
