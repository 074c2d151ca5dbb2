"""The entry point for a WSGI server."""

import os
import sys

from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "annotator.settings")
# Switch threads often, so that an upload or a report doesn't delay a label request.
sys.setswitchinterval(0.001)
application = get_wsgi_application()
