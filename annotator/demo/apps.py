from django.apps import AppConfig
from django.db.models.signals import post_save


class DemoConfig(AppConfig):
    name = "annotator.demo"

    def ready(self) -> None:
        from annotator.demo.owners import grant_demo_access

        post_save.connect(grant_demo_access, sender="projects.Member")
