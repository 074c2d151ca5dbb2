from django.apps import AppConfig


class EpisodesConfig(AppConfig):
    name = "annotator.episodes"

    def ready(self) -> None:
        from annotator.jobs.registry import register_job_kinds

        register_job_kinds("annotator.episodes.tasks.JOB_KINDS")
