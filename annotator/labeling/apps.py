from django.apps import AppConfig
from django.db.models.signals import post_delete


class LabelingConfig(AppConfig):
    name = "annotator.labeling"

    def ready(self) -> None:
        from annotator.jobs.registry import register_job_kinds
        from annotator.labeling.participants import release_member_leases

        register_job_kinds("annotator.labeling.tasks.JOB_KINDS")
        post_delete.connect(release_member_leases, sender="projects.Member")
