"""The documented deployment: docker/compose.yaml's commands, behind docker/nginx.conf."""

import os
import re
import shutil
import ssl
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
import yaml

from tests.fixtures.app import PASSWORD
from tests.fixtures.installation import find_free_port, wait_until
from tests.operations.steps import assert_scored_once_by_worker, write_episode_file

ROOT = Path(__file__).parents[2]
COMPOSE = yaml.safe_load((ROOT / "docker/compose.yaml").read_text())["services"]


def local(words, port):
    """A container's command, on a free loopback port of this machine."""
    return [word.replace("0.0.0.0", "127.0.0.1").replace("8000", str(port)) for word in words]


def test_the_compose_files_commands_serve_score_and_report_health(team_installation, tmp_path):
    team, port = team_installation, find_free_port()
    team.env["DISSENSUS_SECRET_KEY"] = "k" * 50
    worker_check = COMPOSE["worker"]["healthcheck"]["test"][2:]
    team.run(*worker_check, status=1)
    team.start(*local(COMPOSE["web"]["command"], port)[1:])
    for number in range(2):
        team.env["DISSENSUS_DATA"] = str(tmp_path / f"worker-{number}")  # no shared disk
        team.start(*COMPOSE["worker"]["command"][1:])
    team.run("import", "episodes", write_episode_file(team, 1000))
    assert_scored_once_by_worker(team, 1000)
    team.run(*worker_check)
    subprocess.run(
        [sys.executable, *local(COMPOSE["web"]["healthcheck"]["test"], port)[2:]], check=True
    )


def test_the_compose_file_is_valid_and_has_no_default_secret():
    if not shutil.which("docker-compose"):
        pytest.skip("needs docker-compose")

    def is_valid(*secrets):
        command = ["docker-compose", "--file", ROOT / "docker/compose.yaml", "config"]
        env = {"PATH": os.environ["PATH"], **dict.fromkeys(secrets, "secret")}
        return subprocess.run(command, env=env, capture_output=True).returncode == 0

    assert is_valid("POSTGRES_PASSWORD", "DISSENSUS_SECRET_KEY")
    assert not is_valid("POSTGRES_PASSWORD")
    assert not is_valid("DISSENSUS_SECRET_KEY")


def test_djangos_deployment_check_is_clean_behind_https(installation):
    command = [sys.executable, ROOT / "manage.py", "check", "--deploy", "--fail-level", "WARNING"]
    env = installation.env | {"DISSENSUS_URL": "https://dissensus.example.com"}
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.fixture
def proxy(tmp_path):
    """Its public URL, the port behind it, and its certificate."""
    if not (shutil.which("nginx") and shutil.which("openssl")):
        pytest.skip("needs nginx and openssl")
    outer, inner = find_free_port(), find_free_port()
    making = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out certificate.pem"
    names = "-subj /CN=localhost -addext subjectAltName=DNS:localhost"
    subprocess.run(f"{making} {names}".split(), cwd=tmp_path, check=True, capture_output=True)
    site = (ROOT / "docker/nginx.conf").read_text().replace("/etc/dissensus", str(tmp_path))
    site = site.replace(":8000", f":{inner}").replace("listen 443", f"listen 127.0.0.1:{outer}")
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    scratch = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    (tmp_path / "nginx.conf").write_text(
        f"daemon off; pid pid; events {{}} http {{ access_log off; {scratch} {site} }}"
    )
    with subprocess.Popen(["nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]) as nginx:
        yield f"https://localhost:{outer}", inner, tmp_path / "certificate.pem"
        nginx.terminate()


def test_one_setting_gives_links_cookies_and_origins_behind_a_proxy(installation, proxy):
    url, port, certificate = proxy
    installation.env["DISSENSUS_URL"] = url
    link = installation.start("serve", "--port", port).stdout.readline().strip()
    assert link.startswith(f"{url}/join/")
    trusted = ssl.create_default_context(cafile=certificate)
    http = httpx.Client(base_url=url, verify=trusted, trust_env=False, headers={"Origin": url})

    def is_up():
        with suppress(httpx.TransportError):
            return http.get("/healthz").is_success

    def submit(page, to, fields, **options):
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', http.get(page).text)[1]
        return http.post(to, data={"csrfmiddlewaretoken": token, **fields}, **options)

    wait_until(is_up)
    joined = submit(link, link, {"username": "owner", "password1": PASSWORD, "password2": PASSWORD})
    secure_flags = {cookie.name: cookie.secure for cookie in joined.cookies.jar}
    assert secure_flags.keys() >= {"csrftoken", "dissensus_session"}
    assert all(secure_flags.values()), secure_flags
    assert "max-age" in joined.headers["strict-transport-security"]
    invite = ("/p/default/settings/", "/p/default/settings/invitations/", {"role": "annotator"})
    assert f'value="{url}/join/' in submit(*invite).text
    assert submit(*invite, headers={"Origin": "https://elsewhere.example"}).status_code == 403
    assert http.get("/sign-in/", headers={"Host": "elsewhere.example"}).status_code == 400
    plain = httpx.get(f"http://127.0.0.1:{port}/sign-in/", trust_env=False)
    assert plain.headers["location"] == f"{url}/sign-in/"
