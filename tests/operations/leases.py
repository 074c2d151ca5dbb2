"""Expire the leases of a killed process without waiting for them."""

from annotator.episodes.models import Import
from annotator.jobs.models import Job
from tests.operations.steps import connect_database

# Fixed, so that a lease that is unbounded or much longer than this still fails the tests.
ELAPSED_SECONDS = 20


def backdate_leases(installation):
    """Move the expiry time of every job lease and import lease back by ELAPSED_SECONDS."""
    with connect_database(installation) as database:
        for field in (Job.lease_expires_at.field, Import.lease_expires_at.field):
            table, column = field.model._meta.db_table, field.column
            if "DATABASE_URL" in installation.env:
                expiry = f"{column} - interval '{ELAPSED_SECONDS} seconds'"
            else:
                expiry = f"strftime('%Y-%m-%d %H:%M:%f', {column}, '-{ELAPSED_SECONDS} seconds')"
            database.execute(f"UPDATE {table} SET {column} = {expiry} WHERE {column} IS NOT NULL")
            database.commit()
