from django.apps import AppConfig


class RatersConfig(AppConfig):
    name = "annotator.raters"

    def ready(self) -> None:
        from annotator.raters.registry import register_filters

        register_filters("annotator.raters.filters.FILTERS")
