"""Runs the manual's commands, in the test's own process or in a real shell."""

import os
import re
import shlex
import subprocess
from pathlib import Path

from typer.testing import CliRunner

from annotator.cli.main import app
from tests.fixtures.installation import COMMAND

PATH = os.pathsep.join([str(Path(COMMAND[0]).parent), os.environ["PATH"]])


class Terminal:
    def __init__(self, monkeypatch):
        self.set_variable = monkeypatch.setenv
        self.substitutions = {}  # text in the manual, and its replacement
        self.outputs = {}  # by command

    def run_commands(self, text):
        """Run `dissensus`, `export` and `> FILE` lines in process. Confirm any prompt."""
        for line in self._apply_substitutions(text).splitlines():
            match shlex.split(line, comments=True):
                case ["export", assignment]:
                    self.set_variable(*assignment.split("=", 1))
                case ["dissensus", *arguments, ">", path]:
                    Path(path).write_bytes(self._run(line, arguments))
                case ["dissensus", *arguments]:
                    self._run(line, arguments)
                case [_, *_]:
                    raise AssertionError(f"Say in test_examples.py how to run this: {line}")

    def run_in_bash(self, text, env):
        """Run `text` in bash. This is slower, since each command starts Python."""
        result = subprocess.run(
            ["bash", "-eu", "-o", "pipefail", "-c", self._apply_substitutions(text)],
            env=env | {"PATH": PATH, "TMPDIR": str(Path.cwd()), "no_proxy": "*"},
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert result.returncode == 0, result.stdout + result.stderr
        self.outputs[text] = result.stdout

    def get_output(self, part):
        """Return the output of the first command that contains `part`."""
        return next(output for command, output in self.outputs.items() if part in command)

    def _run(self, line, arguments):
        result = CliRunner().invoke(app, arguments, input="y\n", catch_exceptions=False)
        assert result.exit_code == 0, f"{line}\n{result.output}"
        self.outputs[line] = result.output
        return result.stdout_bytes

    def _apply_substitutions(self, text):
        for original, replacement in self.substitutions.items():
            text = text.replace(original, replacement)
        hosts = set(re.findall(r"://(?:\w+@)?([^:/\s]+)", text))
        assert hosts <= {"127.0.0.1", "localhost"}, f"Put a local server in the place of {hosts}."
        return text
