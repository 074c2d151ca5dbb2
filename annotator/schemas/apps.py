from django.apps import AppConfig


class SchemasConfig(AppConfig):
    name = "annotator.schemas"

    def ready(self) -> None:
        from annotator.jobs.registry import register_job_kinds

        register_job_kinds("annotator.schemas.tasks.JOB_KINDS")
