from django.apps import AppConfig


class MonitoringConfig(AppConfig):
    name = "annotator.monitoring"

    def ready(self) -> None:
        from annotator.jobs.registry import register_job_kinds
        from annotator.raters.registry import register_filters

        register_job_kinds("annotator.monitoring.tasks.JOB_KINDS")
        register_filters("annotator.monitoring.filters.FILTERS")
