"""The Celery app. Its only task takes a job's id and lease; all other state is in the database."""

from uuid import UUID

from celery import Celery
from django.conf import settings
from django.db import close_old_connections

from annotator.jobs import runner

app = Celery("dissensus", fixups=[])
app.conf.update(
    # Without Redis, each worker's dispatcher feeds that worker through a broker in its memory.
    broker_url=settings.REDIS_URL or "memory://localhost/",
    broker_transport_options=(
        # The prefix isolates installations that share a Redis.
        {"global_keyprefix": f"dissensus:{settings.DATABASES['default']['NAME']}:"}
        if settings.REDIS_URL
        else {"polling_interval": 0.02}
    ),
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    task_ignore_result=True,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
)


@app.task(name="run_job")
def run_job(job_id: int, lease: str) -> None:
    close_old_connections()
    runner.execute_job(job_id, UUID(lease))
