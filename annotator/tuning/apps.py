from django.apps import AppConfig


class TuningConfig(AppConfig):
    name = "annotator.tuning"

    def ready(self) -> None:
        from annotator.jobs.registry import register_job_kinds

        register_job_kinds("annotator.tuning.tasks.JOB_KINDS")
