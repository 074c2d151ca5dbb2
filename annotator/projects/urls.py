from django.contrib.auth.views import LogoutView
from django.urls import URLPattern, path

from annotator.projects.views import accounts, settings, single_sign_on

global_routes = [
    path("", accounts.redirect_home, name="home"),
    path("projects/", accounts.list_projects, name="projects"),
    path("join/<slug:secret>/", accounts.join_project, name="join"),
    path("sign-in/", accounts.SignInView.as_view(), name="sign-in"),
    path("oidc/sign-in/", single_sign_on.start_sign_in, name="oidc-sign-in"),
    path("oidc/join/<slug:secret>/", single_sign_on.start_join, name="oidc-join"),
    path("oidc/link/", single_sign_on.change_link, name="oidc-link"),
    path("oidc/callback/", single_sign_on.handle_callback, name="oidc-callback"),
    path("sign-out/", LogoutView.as_view(), name="sign-out"),
    path("password/", accounts.PasswordChangeView.as_view(), name="password"),
]
pages = [
    path("settings/", settings.show_settings, name="settings"),
    path("settings/invitations/", settings.create_invitation, name="invite"),
    path(
        "settings/invitations/<int:pk>/revoke/",
        settings.revoke_invitation,
        name="revoke-invitation",
    ),
    path("settings/audit/", settings.show_audit_log, name="audit-log"),
    path("settings/members/<int:pk>/", settings.change_member, name="change-member"),
    path("settings/members/<int:pk>/reset/", settings.create_reset_link, name="reset-password"),
    path("settings/tokens/", settings.create_token, name="create-token"),
    path("settings/tokens/<int:pk>/revoke/", settings.revoke_token, name="revoke-token"),
]
api: list[URLPattern] = []
