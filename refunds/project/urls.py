"""Every address. Those of allauth that are missing, such as sign-up, stay closed."""

from importlib import import_module
from pkgutil import walk_packages

from allauth.account import views as account
from allauth.mfa.base import views as mfa
from allauth.mfa.recovery_codes.views import view_recovery_codes
from django.contrib.auth.decorators import login_required
from django.urls import include, path
from django.views.decorators.cache import never_cache
from django.views.generic import RedirectView

import reconciliation.admin
import refunds.admin
from reconciliation.inbound.webhooks import receive
from refunds.admin import unsent_forms
from refunds.admin.site import site
from refunds.api import urls as api
from refunds.project.signin import sso, views

# Importing a module of an admin package registers its admin.
for package in (refunds.admin, reconciliation.admin):
    for module in walk_packages(package.__path__, f"{package.__name__}."):
        import_module(module.name)

_own_account = {
    "": (mfa.index, "mfa_index"),
    "unsent-form/": (unsent_forms.offer, "unsent_form"),
    "password/": (account.password_change, "account_change_password"),
    "password/none/": (RedirectView.as_view(pattern_name="mfa_index"), "account_set_password"),
    "confirm/": (account.reauthenticate, "account_reauthenticate"),
    "confirm/code/": (mfa.reauthenticate, "mfa_reauthenticate"),
    "second-factor/add/": (views.AddSecondFactor.as_view(), "mfa_activate_totp"),
    "second-factor/remove/": (views.RemoveSecondFactor.as_view(), "mfa_deactivate_totp"),
    "recovery-codes/": (view_recovery_codes, "mfa_view_recovery_codes"),
    "recovery-codes/renew/": (views.RenewRecoveryCodes.as_view(), "mfa_generate_recovery_codes"),
}

urlpatterns = [
    path("api/v1/", include(api)),
    api.anything_else,
    path("webhooks/<str:account>/", receive, name="webhook"),
    path("webhooks/<str:account>", receive),  # Providers follow no redirect.
    path("signin/", account.login, name="account_login"),
    path("signin/code/", never_cache(mfa.authenticate), name="mfa_authenticate"),
    path("signin/disabled/", account.account_inactive, name="account_inactive"),
    path("signin/link/<int:user_id>/<str:key>/", views.set_password, name="set_password"),
    path("signin/<slug:provider_id>/start/", sso.start, name="openid_connect_login"),
    path("signin/<slug:provider_id>/callback/", sso.callback, name="openid_connect_callback"),
    path("signout/", account.logout, name="account_logout"),
    *(
        path(f"account/{route}", never_cache(login_required(view)), name=name)
        for route, (view, name) in _own_account.items()
    ),
    path("", site.urls),  # Last, because it answers for every path under it.
]
