from django.apps import AppConfig

from annotator.episodes.signals import run_renamed
from annotator.raters.registry import register_filters
from annotator.raters.renaming import update_saved_filters


class ReviewConfig(AppConfig):
    name = "annotator.review"

    def ready(self) -> None:
        run_renamed.connect(update_saved_filters)
        register_filters("annotator.review.filters.FILTERS")
