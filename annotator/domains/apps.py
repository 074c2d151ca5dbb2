from django.apps import AppConfig


class DomainsConfig(AppConfig):
    name = "annotator.domains"

    def ready(self) -> None:
        from annotator.jobs.registry import register_job_kinds

        register_job_kinds("annotator.domains.tasks.JOB_KINDS")
