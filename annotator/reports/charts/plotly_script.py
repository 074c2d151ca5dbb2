"""plotly.min.js, from the Python package that ships it, which is never imported."""

import gzip
from functools import cache
from importlib.metadata import Distribution, distribution
from pathlib import Path


@cache
def _get_distribution() -> Distribution:
    return distribution("plotly")


@cache
def get_version() -> str:
    return _get_distribution().version


def read_source() -> bytes:
    return Path(
        str(_get_distribution().locate_file("plotly/package_data/plotly.min.js"))
    ).read_bytes()


@cache
def read_gzipped_source() -> bytes:
    return gzip.compress(read_source(), compresslevel=6, mtime=0)
