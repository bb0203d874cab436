"""TLS, client certificates and basic auth, on the real daemon."""

import json
import ssl
import subprocess

import pytest

from tensorgauge.config import ConfigError
from tensorgauge.web.security import Security
from tests.support.certificates import Authority
from tests.support.daemon import run_cli
from tests.support.metrics import Metrics
from tests.support.secured import SecuredDaemon, basic, hashed
from tests.support.waiting import wait_for

LONG = "p" * 100
USERS = {"alice": hashed("right"), "zoë": hashed("a:b ü"), "long": hashed(LONG)}
MUTUAL = {"client_auth_type": "RequireAndVerifyClientCert", "client_ca_file": "authority.crt"}


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with SecuredDaemon(
        tmp_path_factory.mktemp("secured"),
        "--web.enable-lifecycle",
        tls={"min_version": "TLS13"},
        basic_auth_users=USERS,
        http_server_config={"http2": False, "headers": {"X-Frame-Options": "deny"}},
    ) as daemon:
        yield daemon


@pytest.mark.parametrize(
    "path",
    ["/", "/metrics", "/-/reload", "/absent", "/-/healthy/../../metrics", "/api/v1/findings"],
)
def test_auth_covers_every_route(daemon, path):
    for method in ("GET", "HEAD", "POST"):
        reply = daemon.request(path, method)
        assert (reply.status, reply.headers["WWW-Authenticate"][:5]) == (401, "Basic")
    assert daemon.plain_request(path).status == 400


@pytest.mark.parametrize("path", ["/-/healthy", "/-/ready"])
def test_health_checks_need_neither_password_nor_tls(daemon, path):
    assert (daemon.request(path).status, daemon.plain_request(path).status) == (200, 200)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        (basic(), 200),
        (basic("zoë", "a:b ü"), 200),
        (basic("long", LONG), 200),
        (basic(password="wrong"), 401),
        (basic(password=""), 401),
        (basic(password="\0" + LONG), 401),
        (basic("nobody", "right"), 401),
        (basic("zoë", "right"), 401),
        ({"Authorization": "Basic ü"}, 401),
        ({"Authorization": basic()["Authorization"].replace("Basic", "Bearer")}, 401),
    ],
)
def test_passwords_whether_or_not_they_are_remembered(daemon, headers, status):
    assert [daemon.request("/metrics", headers=headers).status for _ in range(2)] == [status] * 2


def test_configured_headers_are_sent(daemon):
    assert daemon.request("/", headers=basic()).headers["X-Frame-Options"] == "deny"


def test_min_version_is_enforced(daemon):
    context = daemon.authority.client_context()
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    with pytest.raises(ssl.SSLError, match="PROTOCOL_VERSION"):
        daemon.request("/-/healthy", context=context)


def test_client_certificates_need_the_authority_and_an_allowed_name(tmp_path, cleanup):
    tls = MUTUAL | {"client_allowed_sans": ["prometheus.example", "::1"]}
    daemon = cleanup.enter_context(SecuredDaemon(tmp_path, tls=tls))

    def status(issuer, names):
        context = daemon.authority.client_context(issuer and issuer.issue("client", names))
        return daemon.request("/metrics", context=context).status

    assert status(daemon.authority, "DNS:other.example,DNS:prometheus.example") == 200
    assert status(daemon.authority, "IP:::1") == 200
    assert status(daemon.authority, "DNS:other.example") == 403
    with pytest.raises(ssl.SSLError, match="UNKNOWN_CA"):
        status(Authority(tmp_path, "stranger"), "DNS:prometheus.example")
    with pytest.raises(ssl.SSLError, match="CERTIFICATE_REQUIRED"):
        status(None, "")
    assert daemon.plain_request("/-/healthy").status == 200


def test_prometheus_scrapes_through_tls_and_auth(tmp_path, cleanup, start_prometheus):
    daemon = cleanup.enter_context(SecuredDaemon(tmp_path, tls=MUTUAL, basic_auth_users=USERS))
    files = (daemon.authority.certificate, *daemon.authority.issue("prometheus"))
    job = {
        "scheme": "https",
        "tls_config": dict(zip(("ca_file", "cert_file", "key_file"), map(str, files), strict=True)),
        "basic_auth": {"username": "alice", "password": "right"},
    }
    assert start_prometheus(daemon.address, job=job).wait_for_value("tensorgauge_build_info") == 1


def test_a_renewed_certificate_is_served_and_a_broken_one_is_not(tmp_path, cleanup):
    daemon = cleanup.enter_context(SecuredDaemon(tmp_path))

    def served():
        with daemon.connect() as client:
            return client.getpeercert()["subject"][0][0][1]

    certificate, key = daemon.authority.issue("renewed")
    certificate.replace(tmp_path / "server.crt")
    daemon.wait_for_log("reload failed.*key values mismatch")
    assert (served(), daemon.scrape().value("config_last_reload_successful")) == ("server", 0)
    key.replace(tmp_path / "server.key")
    daemon.wait_for_log("web security reloaded")
    assert (served(), daemon.scrape().value("config_last_reload_successful")) == ("renewed", 1)


def test_a_changed_password_ends_the_old_one_and_an_emptied_file_opens_nothing(tmp_path, cleanup):
    daemon = cleanup.enter_context(SecuredDaemon(tmp_path, basic_auth_users=USERS))
    assert daemon.request("/", headers=basic()).status == 200
    daemon.web_file.write_text(
        json.dumps(daemon.web | {"basic_auth_users": {"alice": hashed("new")}})
    )
    wait_for(lambda: daemon.request("/", headers=basic()).status == 401)
    daemon.web_file.write_text("")
    daemon.wait_for_log("switching off TLS and basic auth takes a restart")
    assert daemon.request("/").status == 401
    metrics = Metrics(daemon.request("/metrics", headers=basic(password="new")).body)
    assert metrics.value("config_last_reload_successful") == 0


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    _, key = Authority(folder).issue("server")
    encrypt = ["openssl", "pkey", "-in", key, "-aes128", "-passout", "pass:x", "-out", "locked.key"]
    subprocess.run(encrypt, cwd=folder, check=True)
    return folder


def tls(more="", key="server.key"):
    return f"tls_server_config: {{cert_file: server.crt, key_file: {key}, {more}}}"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("rate_limit: {burst: 1}", "unknown key 'rate_limit'"),
        ("x-users: {}", "unknown key 'x-users'"),
        (tls("cipher_suites: []"), "unknown key 'cipher_suites'"),
        (tls("client_auth_type: RequireAnyClientCert"), "RequireAndVerifyClientCert"),
        (tls("client_auth_type: RequireAndVerifyClientCert"), "needs a 'client_ca_file'"),
        (tls("client_ca_file: authority.crt"), "has no effect without"),
        (tls("client_allowed_sans: [a]"), "needs 'client_auth_type"),
        (tls("min_version: TLS10"), "TLS12"),
        (tls("min_version: TLS13, max_version: TLS12"), "is below 'min_version'"),
        (tls(key="absent.key"), "key_file .*absent.key can't be read"),
        (tls(key="authority.key"), "key values mismatch"),
        (tls(key="locked.key"), "key_file is encrypted"),
        (tls("client_auth_type: VerifyClientCertIfGiven, client_ca_file: server.key"), "not a PEM"),
        ("tls_server_config: {cert_file: server.crt}", "needs a value for 'key_file'"),
        ("http_server_config: {http2: true}", "HTTP/2 is not supported"),
        ("http_server_config: {headers: {Server: x}}", "Strict-Transport-Security"),
        ('http_server_config: {headers: {X-Frame-Options: "a\\r\\nB: c"}}', "one line"),
        ("basic_auth_users: {alice: hunter2}", "expected a bcrypt hash"),
        ("basic_auth_users: {alice: }", "expected a bcrypt hash"),
        ("basic_auth_users: {'alice:hunter2': }", "with a space after ':'"),
        (f"basic_auth_users: {{alice: {hashed('x').replace('$04$', '$31$')}}}", "from 4 to 15"),
    ],
    ids=lambda value: value[:30],
)
def test_what_is_unsupported_or_broken_is_refused(certificates, text, cause):
    (certificates / "web.yaml").write_text(text)
    with pytest.raises(ConfigError, match=cause) as refusal:
        Security(certificates / "web.yaml")
    assert "hunter2" not in str(refusal.value)


def test_removing_the_last_allowed_name_does_not_admit_every_name(certificates):
    mutual = "client_auth_type: RequireAndVerifyClientCert, client_ca_file: authority.crt"
    (certificates / "web.yaml").write_text(tls(f"{mutual}, client_allowed_sans: [a]"))
    security = Security(certificates / "web.yaml")
    (certificates / "web.yaml").write_text(tls(f"{mutual}, client_allowed_sans: "))
    with pytest.raises(ConfigError, match="switching off client_allowed_sans takes a restart"):
        security.reload()


@pytest.mark.parametrize("flag", ["--config", "--web.config.file"])
def test_an_empty_path_as_from_an_unset_variable_is_refused(flag):
    done = run_cli("serve", "--web.listen-address=127.0.0.1:0", f"{flag}=")
    assert (done.returncode, f"'{flag}': the path is empty" in done.stderr) == (2, True)


def test_a_file_that_protects_nothing_is_warned_of(tmp_path, caplog):
    (tmp_path / "web.yaml").write_text("basic_auth_users:")
    Security(tmp_path / "web.yaml")
    assert "neither TLS nor auth" in caplog.text


def test_the_daemon_does_not_start_without_the_protection_asked_for(tmp_path):
    done = run_cli("serve", "--web.listen-address=127.0.0.1:0", "--web.config.file", tmp_path / "w")
    assert (done.returncode, "can't be read" in done.stderr) == (2, True)
