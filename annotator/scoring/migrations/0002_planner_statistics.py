"""Tell SQLite that a project or an evaluator version has very many rows.

It assumes ten, and so reads all of them to find a few by their keys. Fixed statistics hold for
every connection and size. A migration that remakes one of these tables must write them again.
"""

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

TABLES = ("episodes_episode", "scoring_verdict")
ROWS = 1_000_000
ROWS_WITH_ONE = {"project_id": 200_000, "version_id": 100_000, "finding": 20_000, "code": 10_000}


def write(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    if editor.connection.vendor != "sqlite":
        return
    with editor.connection.cursor() as cursor:
        cursor.execute("ANALYZE sqlite_schema")  # creates the table of statistics
        for table in TABLES:
            cursor.execute("DELETE FROM sqlite_stat1 WHERE tbl = %s", [table])
            indexes = cursor.execute('SELECT name, "unique" FROM pragma_index_list(%s)', [table])
            for index, is_unique in indexes.fetchall():
                columns = cursor.execute("SELECT name FROM pragma_index_info(%s)", [index])
                rows = [ROWS, *(ROWS_WITH_ONE.get(name, 10) for (name,) in columns.fetchall())]
                rows[-1] = 1 if is_unique else rows[-1]
                entry = [table, index, " ".join(map(str, rows))]
                cursor.execute("INSERT INTO sqlite_stat1 VALUES (%s, %s, %s)", entry)
        cursor.execute("ANALYZE sqlite_schema")  # reads it


class Migration(migrations.Migration):
    dependencies = [("episodes", "0001_initial"), ("scoring", "0001_initial")]
    operations = [migrations.RunPython(write)]
