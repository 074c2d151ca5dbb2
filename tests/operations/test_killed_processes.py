import threading
from contextlib import suppress

import httpx
import psutil

from tests.fixtures.installation import find_free_port, wait_until
from tests.operations.leases import backdate_leases
from tests.operations.steps import (
    LOCAL_EVALUATOR_COUNT,
    Annotator,
    assert_all_exit,
    assert_scored_once_by_worker,
    count_rows,
    export_rows,
    find_workers,
    write_episode_file,
)


def test_a_killed_worker_and_its_dispatcher_are_replaced(each_installation):
    installation = each_installation
    installation.run("import", "episodes", write_episode_file(installation, 1000))
    server = installation.start(
        "serve", "--port", find_free_port()
    )  # scoring starts before it listens
    wait_until(lambda: count_rows(installation, "scoring_verdict"), 180)
    [worker] = find_workers(server)
    scorers = worker.children()
    worker.kill()
    assert count_rows(installation, "scoring_verdict") < 1000 * LOCAL_EVALUATOR_COUNT
    backdate_leases(installation)
    assert_all_exit(scorers)
    assert_scored_once_by_worker(installation, 1000)


def test_a_server_killed_during_labelling_loses_no_label_and_no_process_stays(each_installation):
    installation = each_installation
    installation.run("import", "episodes", write_episode_file(installation, 200))
    annotator = Annotator(installation, 200)
    server = installation.serve()
    labelling = threading.Thread(target=annotator.label_until_error)
    labelling.start()
    wait_until(lambda: len(annotator.acknowledged) > 10)
    web = [
        each for each in psutil.Process(server.pid).children() if each not in find_workers(server)
    ]
    workers = find_workers(server)
    for process in (server, *web):
        process.kill()
    labelling.join()
    assert_all_exit(workers)
    backdate_leases(installation)

    installation.serve()
    annotator.assert_none_lost()
    annotator.label()
    annotator.assert_none_lost()


def test_a_killed_import_shows_nothing_and_can_be_repeated(each_installation):
    installation = each_installation
    path = write_episode_file(installation, 5000)
    installation.run("evaluate")
    importing = installation.start("import", "episodes", path)
    wait_until(lambda: count_rows(installation, "episodes_episode"))
    importing.kill()
    importing.wait()
    backdate_leases(installation)
    assert export_rows(installation, "episodes") == []
    assert "added 5,000 episodes" in installation.run("import", "episodes", path).stdout
    assert count_rows(installation, "episodes_episode") == 5000
    assert count_rows(installation, "episodes_run") == 1


def test_a_server_killed_during_an_upload_shows_none_of_it(each_installation):
    installation = each_installation
    content = write_episode_file(installation, 5000).read_bytes()
    installation.run("user", "add", "owner", "--role", "owner")
    token = installation.run("user", "token", "owner").stdout.strip()
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/x-ndjson"}

    def upload():
        with suppress(httpx.TransportError):
            url = f"{installation.url}/api/projects/default/episodes/"
            httpx.post(url, content=content, headers=headers, timeout=120, trust_env=False)

    server = installation.serve()
    processes = psutil.Process(server.pid).children()
    uploading = threading.Thread(target=upload)
    uploading.start()
    wait_until(lambda: count_rows(installation, "episodes_episode"))
    for process in (server, *processes):
        process.kill()
    uploading.join()
    backdate_leases(installation)

    installation.serve()
    assert export_rows(installation, "episodes") == []
    wait_until(lambda: not count_rows(installation, "episodes_episode"))
