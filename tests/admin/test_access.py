"""Every route of the site, found in the URL patterns, as every role and as nobody."""

import re
from contextlib import contextmanager
from importlib import import_module
from pkgutil import iter_modules
from types import SimpleNamespace

import pytest
from django.conf import settings
from django.db import connection
from django.shortcuts import resolve_url
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import URLResolver, get_resolver, reverse

from refunds.models import User
from tests.admin import rules
from tests.admin.scenes import case_of, finding_on

MODULES = [import_module(f"{rules.__name__}.{m.name}") for m in iter_modules(rules.__path__)]
PUBLIC = {name for module in MODULES for name in getattr(module, "PUBLIC", ())}
ROLES = rules.EVERYONE.split()
FOR_PROGRAMS = ("api/", "webhooks/")
_WRITE = re.compile(r'\b(?:INSERT INTO|(?<!FOR )(?<!KEY )UPDATE|DELETE FROM) "?(\w+)')
_OF_THE_VISIT_ITSELF = {"django_session"}


def routes(patterns=None, prefix="", namespace=None):
    for each in get_resolver().url_patterns if patterns is None else patterns:
        route = prefix + str(each.pattern).lstrip("^")
        if isinstance(each, URLResolver):
            yield from routes(each.url_patterns, route, each.namespace or namespace)
        else:
            yield namespace, each.name, route


@contextmanager
def writing_nothing(what):
    with CaptureQueriesContext(connection) as queries:
        yield
    written = {table for query in queries for table in _WRITE.findall(query["sql"])}
    assert written <= _OF_THE_VISIT_ITSELF, what


def signed_in(user, **options):
    client = Client(**options)
    client.force_login(user)
    return client


def is_sent_to_sign_in(reply):
    return reply.status_code == 302 and reply.url.startswith(resolve_url(settings.LOGIN_URL))


@pytest.fixture
def world(desk):
    refund = desk.sent(fault="lost_request")
    finding = finding_on(desk, refund, attachments=[("ticket.txt", b"No such refund.")])
    return SimpleNamespace(
        desk=desk, cast=desk.cast, refund=refund, case=case_of(refund), finding=finding
    )


def test_every_page_and_action_has_one_rule():
    ruled = [name for module in MODULES for name in module.RULES]
    assert sorted(name for space, name, _ in routes() if space == "admin") == sorted(ruled)


def test_the_check_for_writes_sees_an_operation(desk):
    with pytest.raises(AssertionError), writing_nothing("a request"):
        desk.request()


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.__name__.split(".")[-1])
def test_only_the_listed_roles_get_in_and_get_changes_nothing(world, module):
    robot = User.objects.create(username="robot", roles=ROLES, is_service=True)
    superuser = User.objects.create(username="root", is_staff=True, is_superuser=True)
    clients = {role: signed_in(getattr(world.cast, role)) for role in ROLES}
    clients |= {"service user": signed_in(robot), "no role": signed_in(superuser)}
    clients["monitor"] = signed_in(User.objects.create(username="monitor", roles=["monitor"]))
    forgers = {
        role: signed_in(getattr(world.cast, role), enforce_csrf_checks=True) for role in ROLES
    }
    nobody = Client()

    for name, rule in module.RULES.items():
        address = reverse(f"admin:{name}", kwargs=rule.arguments(world))
        allowed, methods = rule.roles.split(), rule.methods.split()
        with writing_nothing(name):
            for method in ("GET", "POST"):
                assert is_sent_to_sign_in(nobody.generic(method, address)), (name, method)
            for who in rule.redirected.split():
                assert clients[who].get(address).url == reverse("admin:my_requests"), (name, who)
            for who in clients.keys() - {*allowed, *rule.redirected.split()}:
                for method in methods:
                    reply = clients[who].generic(method, address)
                    was_signed_out = who not in ROLES and is_sent_to_sign_in(reply)
                    assert reply.status_code == 403 or was_signed_out, (name, who, method)
            for who in allowed:
                reply = clients[who].get(address)
                assert reply.status_code == (200 if "GET" in methods else 405), (name, who)
                if reply.streaming:
                    list(reply.streaming_content)
            assert forgers[allowed[0]].post(address).status_code == 403, name
        for who in allowed:
            status = clients[who].post(address).status_code
            assert status in ((200, 302, 400) if "POST" in methods else (405,)), (name, who)


def test_a_route_beside_the_site_is_listed_as_public_or_needs_a_sign_in(client, db):
    others = [
        (name, route)
        for space, name, route in routes()
        if space != "admin" and not route.startswith(FOR_PROGRAMS) and name not in PUBLIC
    ]
    assert others
    for name, route in others:
        assert is_sent_to_sign_in(client.get(f"/{route}")), name


def test_a_disabled_person_is_signed_out_at_once(cast):
    client = signed_in(cast.operator)
    User.objects.filter(pk=cast.operator.pk).update(is_active=False)
    assert is_sent_to_sign_in(client.get("/"))


def test_an_action_never_returns_to_another_site(world):
    address = reverse("admin:case_assign", args=[world.case.pk])
    client = signed_in(world.cast.operator)
    assert client.post(address, headers={"Referer": "https://shop.example/"}).url == "/"
    ours = "http://testserver/?tab=desk"
    assert client.post(address, headers={"Referer": ours}).url == ours
