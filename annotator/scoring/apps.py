from django.apps import AppConfig


class ScoringConfig(AppConfig):
    name = "annotator.scoring"

    def ready(self) -> None:
        from annotator.jobs.registry import register_job_kinds

        register_job_kinds("annotator.scoring.tasks.JOB_KINDS")
