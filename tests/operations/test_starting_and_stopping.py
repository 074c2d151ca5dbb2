import signal
import socket
import stat

import psutil
import pytest

from tests.operations.steps import assert_all_exit, export_rows, write_episode_file


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_the_server(installation, ending):
    installation.run("import", "episodes", write_episode_file(installation, 2000))
    server = installation.serve()
    children = psutil.Process(server.pid).children(recursive=True)
    assert len(children) >= 2
    server.send_signal(ending)
    assert server.wait(20) == (0 if ending == signal.SIGINT else -ending)
    assert_all_exit(children)


@pytest.mark.unmigrated
def test_commands_that_start_at_once_on_a_new_installation_all_work(each_installation):
    installation = each_installation
    paths = [write_episode_file(installation, 300, name) for name in ("one", "one", "two")]
    commands = [installation.start("import", "episodes", path) for path in paths]
    assert [command.wait(120) for command in commands] == [0, 0, 0]
    assert len(export_rows(installation, "episodes")) == 600


def test_a_port_in_use_is_one_line(installation):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        said = installation.run("serve", "--port", port, status=1).stderr
    assert said == f"Can't serve on 127.0.0.1:{port}: Address already in use.\n"


@pytest.mark.unmigrated
def test_an_unwritable_data_folder_is_one_line(installation):
    (installation.directory / "file").touch()
    installation.env["DISSENSUS_DATA"] = str(installation.directory / "file" / "data")
    [line] = installation.run("evaluate", status=1).stderr.splitlines()
    assert line.startswith("Can't write to the data directory")


@pytest.mark.unmigrated
def test_the_data_folder_and_the_secret_key_are_their_owners_alone(installation):
    installation.run("evaluate")
    data = installation.directory / "data"
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (data, data / "secret_key")]
    assert modes == [0o700, 0o600]


def test_a_mistyped_project_is_refused_and_wrong_usage_is_status_two(installation):
    assert "no project named" in installation.run("report", "--project", "typo", status=1).stderr
    installation.run("user", "add", "first", "--role", "king", status=2)
