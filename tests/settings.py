"""The real settings, on a throwaway data folder and with nobody's real keys."""

import atexit
import os
import shutil
import tempfile

os.environ["DISSENSUS_DATA"] = tempfile.mkdtemp(prefix="dissensus-test-")
atexit.register(shutil.rmtree, os.environ["DISSENSUS_DATA"], ignore_errors=True)
for name in list(os.environ):
    if name.startswith(("OPENAI_", "DISSENSUS_")) and name != "DISSENSUS_DATA":
        del os.environ[name]
# Playwright keeps an event loop in the test's thread, which Django would take for async code.
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"

from annotator.settings import *  # noqa: E402, F403
from annotator.settings import DATA_DIR, DATABASES  # noqa: E402

if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    # A file, since a database in memory doesn't lock as the real one does.
    DATABASES["default"]["TEST"] = {"NAME": str(DATA_DIR / "test.sqlite3")}
DATABASES["default"]["CONN_MAX_AGE"] = 0

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True
