from django.apps import AppConfig


class TransferConfig(AppConfig):
    name = "annotator.transfer"

    def ready(self) -> None:
        from annotator.jobs.registry import register_job_kinds

        register_job_kinds("annotator.transfer.tasks.JOB_KINDS")
