"""Leased jobs. The database records pending jobs, and Celery delivers them to workers."""
