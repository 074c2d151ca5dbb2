from django.apps import AppConfig


class IngestConfig(AppConfig):
    name = "annotator.ingest"

    def ready(self) -> None:
        from annotator.jobs.registry import register_job_kinds

        register_job_kinds("annotator.ingest.tasks.JOB_KINDS")
