from django.db import migrations, models
from django.db.models import F, Q


class Migration(migrations.Migration):
    dependencies = [("labeling", "0002_cache_version")]
    operations = [
        migrations.RemoveIndex("assignment", "unfinished_assignments"),
        migrations.RemoveConstraint("assignment", "a_label_needs_a_place"),
        migrations.RemoveConstraint("assignment", "one_holder_of_a_place"),
        migrations.RenameField("assignment", "place", "slot_index"),
        migrations.RenameField("assignment", "places", "slot_count"),
        migrations.RenameField("assignment", "held_until", "lease_expires_at"),
        migrations.RenameField("participant", "frontier", "next_item_position"),
        migrations.RenameField("adjudication", "stands", "is_current"),
        migrations.RenameField("study", "is_held_aside", "is_holdout"),
        migrations.AddConstraint(
            "assignment",
            models.UniqueConstraint(fields=["item", "slot_index"], name="one_assignment_per_slot"),
        ),
        migrations.AddConstraint(
            "assignment",
            models.CheckConstraint(
                condition=Q(slot_count=None)
                | Q(slot_index=None, latest=None)
                | Q(slot_index__isnull=False, slot_index__lt=F("slot_count")),
                name="label_requires_slot",
            ),
        ),
        migrations.AddIndex(
            "assignment",
            models.Index(
                fields=["participant", "lease_expires_at"],
                condition=Q(lease_expires_at__isnull=False),
                name="unfinished_assignments",
            ),
        ),
    ]
