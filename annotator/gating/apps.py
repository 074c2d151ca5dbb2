from django.apps import AppConfig


class GatingConfig(AppConfig):
    name = "annotator.gating"

    def ready(self) -> None:
        from annotator.jobs.registry import register_job_kinds

        register_job_kinds("annotator.gating.tasks.JOB_KINDS")
