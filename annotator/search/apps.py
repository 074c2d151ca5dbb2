from django.apps import AppConfig


class SearchConfig(AppConfig):
    name = "annotator.search"

    def ready(self) -> None:
        from annotator.jobs.registry import register_job_kinds

        register_job_kinds("annotator.search.tasks.JOB_KINDS")
