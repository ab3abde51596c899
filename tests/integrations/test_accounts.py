"""Nobody gets another's pages: cookie jars, logins and TLS settings."""

import os
import secrets
import shutil
import ssl
from importlib import import_module

import pytest
import trustme
from support.libraries import new_tool
from support.origin import Answer

import fetchonce


@pytest.fixture
def site(origin):
    """It keeps its session id over a login."""
    accounts = {}

    def form(asked):
        new = {} if asked.cookies else {"Set-Cookie": f"sid={secrets.token_hex(16)}"}
        return Answer("a form", 200, new)

    def log_in(asked):
        accounts[asked.cookies["sid"]] = asked.body.decode()
        return "welcome"

    origin.route("/form", form)
    origin.route("/session", log_in)
    origin.route("/me", lambda asked: accounts.get(asked.cookies.get("sid"), "nobody"))
    return origin


async def test_a_login_works_on_every_run(any_way, site):
    for name in ("ann", "bob", "ann"):
        async with any_way.open() as client:
            await client.get(site.url("/form"))
            assert (await client.get(site.url("/me"))).text == "nobody"
            await client.request("POST", site.url("/session"), body=name.encode())
            assert (await client.get(site.url("/me"))).text == name


async def test_two_clients_that_load_a_form_first_stay_apart(any_way, site):
    async with any_way.open() as ann, any_way.open() as bob:
        if any_way.way == "mounted" and any_way.name == "requests":
            bob.client.adapters = ann.client.adapters
        elif any_way.way == "mounted":
            bob.client._transport = ann.client._transport
        for client in (ann, bob):
            await client.get(site.url("/form"))
        for client, name in ((ann, b"ann"), (bob, b"bob")):
            await client.request("POST", site.url("/session"), body=name)
        assert [(await client.get(site.url("/me"))).text for client in (ann, bob)] == ["ann", "bob"]


async def test_a_second_run_hits_all_the_way(tool, site):
    for _ in range(2):
        async with tool.open() as client:
            await client.get(site.url("/form"))
            await client.get(site.url("/me"))
    assert site.targets == ["/form", "/me"]


class Authority:
    def __init__(self, folder):
        self._ca, self._folder = trustme.CA(), folder
        self.bundle = str(folder / "ca.pem")
        self._ca.cert_pem.write_to_path(self.bundle)

    def issue(self, name):
        path = str(self._folder / f"{name}.pem")
        if not os.path.exists(path):
            self._ca.issue_cert(name).private_key_and_cert_chain_pem.write_to_path(path)
        return path

    def trusting(self, tool, name=None):
        """The arguments of a client that trusts it, and perhaps shows a certificate."""
        if tool.name == "requests":
            return {"verify": self.bundle, "cert": name and self.issue(name), "trust_env": False}
        context = ssl.create_default_context(cafile=self.bundle)
        if name:
            context.load_cert_chain(self.issue(name))
        return {"verify": context}


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("tls"))


@pytest.fixture
def whoami(new_origin, authority):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=authority.bundle)
    context.load_cert_chain(authority.issue("127.0.0.1"))
    context.verify_mode = ssl.CERT_OPTIONAL

    def name(asked):
        certificate = asked.connection.getpeercert()
        return certificate["subjectAltName"][0][1] if certificate else "nobody"

    return new_origin(context).route("/", name)


@pytest.mark.filterwarnings("ignore:Unverified HTTPS request")
async def test_an_unverified_page_never_serves_a_caller_who_verifies(any_way, whoami, authority):
    unverified = {"verify": False} | ({"trust_env": False} if any_way.name == "requests" else {})
    assert [(await any_way.once(whoami, unverified)).cache_status for _ in "12"] == ["miss", "hit"]
    with pytest.raises(any_way.error):
        await any_way.once(whoami)
    assert (await any_way.once(whoami, authority.trusting(any_way))).cache_status == "miss"
    assert fetchonce.fetch(whoami, verify=authority.bundle).from_cache


async def test_each_client_certificate_gets_its_own_page(any_way, whoami, authority):
    for status in ("miss", "hit"):
        for name in ("ann", "bob", None):
            seen = await any_way.once(whoami, authority.trusting(any_way, name))
            assert (seen.text, seen.cache_status) == (name or "nobody", status)


@pytest.mark.parametrize("name", ["httpx", "httpx2"])
def test_one_off_calls_trust_what_the_environment_says(name, whoami, authority, monkeypatch):
    library = import_module(name)
    with fetchonce.install(refresh=True):
        with pytest.raises(library.ConnectError):
            library.get(whoami)
        monkeypatch.setenv("SSL_CERT_FILE", authority.bundle)
        assert library.get(whoami).text == "nobody"


@pytest.mark.filterwarnings("ignore:`cert=...` is deprecated")
@pytest.mark.parametrize("name", ["httpx", "httpx2"])
def test_a_certificate_counts_as_it_was_when_it_was_loaded(name, whoami, authority, tmp_path):
    clients, passing = {}, tmp_path / "passing.pem"
    for person in ("ann", "bob"):
        shutil.copy(authority.issue(person), passing)
        trusting = ssl.create_default_context(cafile=authority.bundle)
        clients[person] = new_tool(name).integration.CachedClient(
            verify=trusting, cert=str(passing)
        )
    passing.unlink()
    for person, client in clients.items():
        with client:
            assert [client.get(whoami).text for _ in range(2)] == [person] * 2
