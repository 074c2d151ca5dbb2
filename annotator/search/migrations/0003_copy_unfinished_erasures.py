from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def copy_unfinished_erasures(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    projects = apps.get_model("projects", "Project").objects.using(editor.connection.alias)
    projects.filter(index__erased_stamp__isnull=False).update(has_unfinished_erasure=True)


class Migration(migrations.Migration):
    dependencies = [("search", "0002_words"), ("projects", "0003_cache_version_and_flags")]
    operations = [migrations.RunPython(copy_unfinished_erasures, migrations.RunPython.noop)]
