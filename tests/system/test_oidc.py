"""Single sign-on against an OpenID Connect provider on loopback, with TLS."""

import asyncio
import base64
import hashlib
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from operator import attrgetter
from urllib.parse import parse_qsl

import flask
import httpx
import oidc_provider_mock
import pytest
from authlib.oauth2 import OAuth2Request
from joserfc.jwk import RSAKey
from oidc_provider_mock._app import OpenIDCode
from playwright.sync_api import expect
from support.api import certificate, start_api
from support.browser import browser  # noqa: F401
from support.fleet import HOST, Fleet, scaled
from support.throwaway import BIN
from werkzeug.serving import make_server

from saltern.api.oidc import Provider
from saltern.config import MasterConfig
from saltern.errors import ConfigError

pytestmark = [pytest.mark.system, pytest.mark.filterwarnings("ignore::DeprecationWarning")]

USERS = {
    "ann": {"email": "ann@example.com", "email_verified": True, "groups": ["ops"]},
    "bob": {"email": "bob@example.com", "email_verified": True, "groups": ["guests"]},
    "unverified": {"email": "ann@example.com", "groups": ["ops"]},
    "reserved": {"email": "reactor", "email_verified": True, "groups": ["ops"]},
}


def fit_to_our_authlib(patch):
    """The provider was written for an older release, whose hooks had other names."""

    def claims(grant, client):
        return {"iss": grant.get_jwt_config(None)["iss"]}

    def key(grant, client):
        return grant.get_jwt_config(None)["key"]

    for name in ("redirect_uri", "data"):
        patch.setattr(OAuth2Request, name, property(attrgetter(f"payload.{name}")), False)
    patch.setattr(OpenIDCode, "get_client_claims", claims)
    patch.setattr(OpenIDCode, "resolve_client_private_key", key)


@pytest.fixture(scope="module")
def api():
    """It has `trust` for the provider, and `exchanges`: the forms that its token endpoint got."""
    with Fleet(BIN) as fleet, pytest.MonkeyPatch.context() as patch:
        fit_to_our_authlib(patch)
        tls, port, exchanges = certificate(fleet.root), fleet.free_port(), []
        users = [oidc_provider_mock.User(sub=sub, claims=each) for sub, each in USERS.items()]
        app = oidc_provider_mock.app(require_nonce=True, user_claims=users)

        @app.after_request
        def note(response):
            if flask.request.path == "/oauth2/token":
                exchanges.append(flask.request.form.to_dict() | {"status": response.status_code})
            response.headers["Content-Security-Policy"] = "default-src 'self'"  # it links to a CDN
            return response

        server = make_server(HOST, 0, app, True, ssl_context=(tls["ssl_crt"], tls["ssl_key"]))
        server.socket.do_handshake_on_connect = False  # or a browser's spare connection blocks it
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        fleet.on_close(server.shutdown)
        url = f"http://localhost:{port}/salt"  # to a browser, another site than the provider
        settings = {
            "external_auth": {"oidc": {"ops%": ["test.*"]}},
            "auth.oidc.issuer": f"https://{HOST}:{server.port}",
            "auth.oidc.client_id": "saltern",
            "auth.oidc.client_secret": "open-sesame",
            "auth.oidc.redirect_uri": f"{url}/oidc/callback",
            "auth.oidc.username_claim": "email",
            "auth.oidc.ca_file": tls["ssl_crt"],
        }
        api = start_api(fleet, settings, {"port": port, "root_prefix": "/salt"})
        api.url, api.settings, api.exchanges = url, settings, exchanges
        api.trust = ssl.create_default_context(cafile=tls["ssl_crt"])
        yield api


def authorize(api, sub="ann", **changes):
    """A client that has been to the provider, what it asked there, and where it is sent back."""
    http = api.client(verify=api.trust)
    asked = httpx.URL(http.get("/oidc/login").headers["location"]).copy_merge_params(changes)
    return http, asked.params, httpx.URL(http.post(asked, data={"sub": sub}).headers["location"])


def outcome(http, back):
    """The user's name, or the fault that the login page is told."""
    fault = httpx.URL(http.get(back).headers["location"]).fragment.partition("?")[2]
    session = http.get("/login").json().get("session")
    assert bool(fault) != bool(session)
    return session["user"] if session else dict(parse_qsl(fault))["oidc"]


def test_a_login_gets_the_rules_of_its_groups_and_proves_its_key(api):
    http, asked, back = authorize(api)
    assert outcome(http, back) == "ann@example.com"
    assert http.get("/login").json()["session"]["perms"] == ["test.*"]
    digest = hashlib.sha256(api.exchanges[-1]["code_verifier"].encode()).digest()
    assert asked["code_challenge"] == base64.urlsafe_b64encode(digest).decode().rstrip("=")
    assert asked["code_challenge_method"] == "S256"
    assert http.get(back).headers["location"].endswith("oidc=expired")


def test_who_is_refused(api):
    faults = {"bob": "refused", "reserved": "refused", "unverified": "failed"}
    assert {sub: outcome(*authorize(api, sub)[::2]) for sub in faults} == faults
    login = {"eauth": "oidc", "username": "ann@example.com", "password": "open-sesame"}
    assert api.client().post("/login", json=login).status_code == 401


def test_an_answer_counts_only_for_the_attempt_that_asked(api):
    (_, _, back), (other, asked, _) = authorize(api), authorize(api)
    assert outcome(api.client(), back) == outcome(other, back) == "expired"
    assert outcome(api.client(), back.copy_set_param("state", "")) == "expired"
    # This provider ignores PKCE, so only the nonce can tell.
    assert outcome(other, back.copy_set_param("state", asked["state"])) == "failed"
    assert outcome(*authorize(api, nonce="another")[::2]) == "failed"


@pytest.mark.parametrize("wrong", [{"iss": "https://id.example.com"}, {"aud": "other"}, {"exp": 1}])
def test_an_id_token_that_is_not_for_here_and_now(api, monkeypatch, wrong):
    claims = {"iss": api.settings["auth.oidc.issuer"]} | wrong
    monkeypatch.setattr(OpenIDCode, "get_client_claims", lambda *_: claims)
    assert outcome(*authorize(api)[::2]) == "failed"
    assert api.exchanges[-1]["status"] == 200


def test_an_id_token_signed_with_another_key(api, monkeypatch):
    def key(grant, client):
        return RSAKey.generate_key(2048, {"kid": grant.get_jwt_config(None)["key"]["kid"]})

    monkeypatch.setattr(OpenIDCode, "resolve_client_private_key", key)
    assert outcome(*authorize(api)[::2]) == "failed"
    assert api.exchanges[-1]["status"] == 200


def test_the_providers_certificate_is_checked(api):

    provider = Provider(MasterConfig(raw=api.settings | {"auth.oidc.ca_file": None}))
    with ThreadPoolExecutor() as pool, pytest.raises(Exception, match="CERTIFICATE_VERIFY_FAILED"):
        pool.submit(asyncio.run, provider.login_address("a", "b", "c" * 43)).result()


@pytest.mark.parametrize(
    ("name", "value"), [("issuer", "http://id.example.com"), ("client_id", "")]
)
def test_settings_that_stop_the_start(api, name, value):
    with pytest.raises(ConfigError, match=f"auth.oidc.{name}"):
        Provider(MasterConfig(raw=api.settings | {f"auth.oidc.{name}": value}))


def test_in_the_console(api, browser):  # noqa: F811
    with browser.new_context(ignore_https_errors=True) as context:
        page = context.new_page()
        page.set_default_timeout(scaled(15_000))
        page.goto(f"{api.url}/console/")
        for sub, shown in ("bob", "has no permissions here"), ("ann", "ann@example.com"):
            page.get_by_role("link", name="Log in with single sign-on").click()
            page.get_by_placeholder("sub").fill(sub)
            page.keyboard.press("Enter")
            expect(page.get_by_text(shown)).to_be_visible()
        expect(page.get_by_text("Logged in as")).to_be_visible()
