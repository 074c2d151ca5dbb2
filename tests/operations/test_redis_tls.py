"""`rediss://` against a real Redis whose certificate a private CA signed."""

import shutil
import subprocess

import pytest

from tests.fixtures.installation import Installation, find_free_port, wait_until
from tests.operations.steps import export_rows, is_listening, run_python, write_episode_file

CONNECT_TO_BROKER = """
from annotator.core.startup import set_up_django
set_up_django()
from annotator.celery import app
try:
    app.connection_for_write().connect()
    print("connected")
except Exception as error:
    print(error)
"""


@pytest.fixture(scope="module")
def tls_redis(tmp_path_factory):
    """Yield the port and the CA file. The certificate is valid for 127.0.0.1 only."""
    if not (shutil.which("redis-server") and shutil.which("openssl")):
        pytest.skip("needs redis-server and openssl")
    directory, port = tmp_path_factory.mktemp("tls"), find_free_port()
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    for options in (
        "-subj /CN=ca -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign",
        "-subj /CN=redis -keyout redis.key -out redis.pem -CA ca.pem -CAkey ca.key"
        " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ):
        command = f"{request} {options}".split()
        subprocess.run(command, cwd=directory, check=True, capture_output=True)
    command = (
        f"redis-server --bind 127.0.0.1 --port 0 --tls-port {port} --tls-auth-clients no"
        " --tls-cert-file redis.pem --tls-key-file redis.key"
    ).split()
    with subprocess.Popen(command, cwd=directory, stdout=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: is_listening(port))
            yield port, directory / "ca.pem"
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("rediss://127.0.0.1:{port}/0", "certificate verify failed"),
        ("rediss://localhost:{port}/0?ssl_ca_certs={ca}", "Hostname mismatch"),
        ("rediss://127.0.0.1:{port}/0?ssl_cert_reqs=CERT_NONE", "connected"),
    ],
)
def test_the_certificate_is_verified_unless_the_url_opts_out(tls_redis, tmp_path, url, expected):
    port, ca = tls_redis
    installation = Installation(tmp_path, REDIS_URL=url.format(port=port, ca=ca))
    assert expected in run_python(installation, CONNECT_TO_BROKER).stdout


@pytest.mark.slow
def test_a_worker_runs_jobs_with_a_private_ca(tls_redis, tmp_path):
    port, ca = tls_redis
    installation = Installation(
        tmp_path, REDIS_URL=f"rediss://127.0.0.1:{port}/0?ssl_ca_certs={ca}"
    )
    installation.run("import", "episodes", write_episode_file(installation, 1))
    assert export_rows(installation, "verdicts")


@pytest.mark.parametrize("parameter", ["ssl_cert_reqs=maybe", "ssl_ca_certs=missing.pem"])
def test_an_invalid_tls_parameter_is_rejected(tls_redis, tmp_path, parameter):
    installation = Installation(
        tmp_path, REDIS_URL=f"rediss://127.0.0.1:{tls_redis[0]}?{parameter}"
    )
    assert f"REDIS_URL has {parameter}" in installation.run("evaluate", status=1).stderr
