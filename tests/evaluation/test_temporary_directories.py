import subprocess
import sys
import tempfile

from evaluation.temporary_directories import LockedTemporaryDirectory, delete_abandoned_directories

CHILD_SCRIPT = """
from evaluation.temporary_directories import LockedTemporaryDirectory
directory = LockedTemporaryDirectory()
(directory.path / "upload").write_text("sk-secret")
print("ready", flush=True)
input()
"""


def test_a_directory_is_deleted_only_after_its_process_is_killed(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", CHILD_SCRIPT], **pipes) as child:
        child.stdout.readline()
        delete_abandoned_directories()
        assert len(list(tmp_path.rglob("upload"))) == 1
        child.kill()
    with LockedTemporaryDirectory() as directory:
        delete_abandoned_directories()
        assert list(tmp_path.iterdir()) == [directory.parent]
    assert not list(tmp_path.iterdir())
