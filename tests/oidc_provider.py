"""An OpenID Connect provider on loopback: Django OAuth Toolkit, in a process of its own.

It checks the client's secret, redirect URI and PKCE verifier. Its sign-in form takes any subject.
"""

import subprocess
import sys
from contextlib import contextmanager
from wsgiref.simple_server import WSGIRequestHandler, make_server

from annotator.core.oidc_settings import OidcProvider

CLIENT_ID, CLIENT_SECRET = "dissensus", "client-secret"
SIGN_IN_FORM = """<form method="post"><input name="subject"><button>Authorize</button></form>"""

urlpatterns = []


@contextmanager
def run_provider(public_url):
    """Yield a provider whose one client is the Dissensus server at `public_url`."""
    command = [sys.executable, "-m", __name__, f"{public_url}/oidc/callback/"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield OidcProvider(process.stdout.readline().strip(), CLIENT_ID, CLIENT_SECRET)
        finally:
            process.kill()


def sign_in_subject(request):
    from django.contrib.auth import get_user_model, login
    from django.http import HttpResponse
    from django.shortcuts import redirect

    if request.method == "GET":
        return HttpResponse(SIGN_IN_FORM)
    user, _ = get_user_model().objects.update_or_create(
        username=request.POST["subject"], defaults={"email": request.POST.get("email", "")}
    )
    login(request, user)
    return redirect(request.GET["next"])


def create_validator():
    from oauth2_provider.oauth2_validators import OAuth2Validator

    class Validator(OAuth2Validator):
        def get_additional_claims(self, request):
            user = request.user
            email = user.email or f"{user.username}@example.com"
            return {"sub": user.username, "email": email, "email_verified": True}

    return Validator()


def create_application(redirect_uri):
    from django.conf import settings
    from django.core.management import call_command
    from django.core.wsgi import get_wsgi_application
    from django.urls import include, path
    from jwcrypto.jwk import JWK

    private_key = JWK.generate(kty="RSA", size=2048).export_to_pem(True, None).decode()
    apps = ["auth", "contenttypes", "sessions"]
    settings.configure(
        SECRET_KEY="provider",
        ALLOWED_HOSTS=["127.0.0.1"],
        ROOT_URLCONF=__name__,
        LOGIN_URL="/login/",
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
        INSTALLED_APPS=[*(f"django.contrib.{app}" for app in apps), "oauth2_provider"],
        MIGRATION_MODULES=dict.fromkeys([*apps, "oauth2_provider"]),
        MIDDLEWARE=[
            "django.contrib.sessions.middleware.SessionMiddleware",
            "django.contrib.auth.middleware.AuthenticationMiddleware",
        ],
        OAUTH2_PROVIDER={
            "OIDC_ENABLED": True,
            "OIDC_RSA_PRIVATE_KEY": private_key,
            "OAUTH2_VALIDATOR_CLASS": f"{__name__}.create_validator",
            "SCOPES": {"openid": "", "profile": "", "email": ""},
        },
    )
    application = get_wsgi_application()
    urlpatterns.extend([path("login/", sign_in_subject), path("", include("oauth2_provider.urls"))])
    call_command("migrate", run_syncdb=True, verbosity=0)

    from oauth2_provider.models import Application

    Application.objects.create(
        client_id=CLIENT_ID,
        client_secret=CLIENT_SECRET,
        hash_client_secret=False,
        client_type="confidential",
        authorization_grant_type="authorization-code",
        algorithm="RS256",
        redirect_uris=redirect_uri,
        skip_authorization=True,
    )
    return application


class RequestHandler(WSGIRequestHandler):
    timeout = 1  # the server has one thread, and a browser opens connections that stay idle


if __name__ == "__main__":
    server = make_server(
        "127.0.0.1", 0, create_application(sys.argv[1]), handler_class=RequestHandler
    )
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
