"""Runs a scenario with one of the scripts in javascript/."""

import json
import subprocess
from pathlib import Path

from tests.sdks import scenarios


def record_outputs(script_name, scenario, server):
    constants = {name: value for name, value in vars(scenarios).items() if name.isupper()}
    settings = json.dumps(constants | scenario._asdict() | {"url": server.url})
    script_path = Path(__file__).with_name("javascript") / script_name
    return json.loads(subprocess.check_output(["node", script_path, settings]))
