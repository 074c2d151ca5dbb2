from django.db import models

from annotator.projects.models import Project


class IndexProgress(models.Model):
    """The last episode of a project that is in the vendor-specific `search_words` table.

    Imports are serialised, so episodes are published in primary key order.
    """

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="index")
    last_episode = models.BigIntegerField(default=0)
    processed_version = models.UUIDField(null=True)  # of the last Watermark that was indexed
