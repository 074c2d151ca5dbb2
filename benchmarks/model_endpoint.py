"""What the benchmarks that call a model share: its options, the corpus, and rates."""

import argparse
import csv
import os
from pathlib import Path

import numpy as np

from evaluation.llm.client import Client
from evaluation.llm.providers import Provider
from evaluation.readers import read
from evaluation.stats.proportion import proportion


def build_parser(description):
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpus", type=Path, help="its expected.csv lists the result files")
    parser.add_argument("--base-url", required=True, help="its API key is OPENAI_API_KEY, if any")
    parser.add_argument("--model", required=True)
    parser.add_argument("--concurrency", type=int, default=4)
    parser.add_argument("--seed", type=int, default=0)
    return parser


def create_client(arguments):
    key = os.environ.get("OPENAI_API_KEY", "")
    return Client(Provider("benchmark", arguments.base_url, key, arguments.concurrency, 900))


def read_episodes(corpus, domain_name):
    rows = csv.DictReader((corpus / "expected.csv").read_text().splitlines())
    names = sorted({row["file"] for row in rows if f"/{domain_name}_" in row["file"]})
    return [episode for name in names for episode in read(corpus / name)]


def print_rate(label, episodes, hits):
    """Print the fraction of `hits`, with a 95% interval that is clustered by task id."""
    tasks = np.unique([str(episode.task_id) for episode in episodes], return_inverse=True)[1]
    rate = proportion(np.array(hits, dtype=float), tasks)
    text = "" if rate.low is None else f"{rate.value:6.1%}  ({rate.low:.0%} to {rate.high:.0%})"
    print(f"  {label:<52}{sum(hits):>4}/{len(hits):<4}{text}")
