"""Logins against a real OpenLDAP server."""

import asyncio
import subprocess

import pytest
from support.api import PASSWORD, await_port, certificate, start_api
from support.fleet import HOST, Daemon, Fleet, write
from support.throwaway import BIN

from saltern.config import MasterConfig
from saltern.errors import CommandError
from saltern.master.access.backends import Backends
from saltern.master.access.ldap_check import Directory
from saltern.master.access.ldap_settings import read_ldap_settings

pytestmark = pytest.mark.system

BASE = "dc=example,dc=com"
PEOPLE, GROUPS = f"ou=People,{BASE}", f"ou=Groups,{BASE}"
ODD, ODD_PASSWORD = "o'hara (ops), *", "p\u00e4ss\u00a0\ufb01"  # normalizing would change it
SEARCH = {"binddn": f"cn=reader,{BASE}", "bindpw": "reading", "filter": "uid={{ username }}"}
DIRECT = {"binddn": f"uid={{{{ username }}}},{PEOPLE}"}
# `bind_anon_dn` takes a name with no password for a success, as Active Directory does.
CONFIG = f"""
include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/nis.schema
include /etc/ldap/schema/inetorgperson.schema
modulepath /usr/lib/ldap
moduleload back_mdb
allow bind_anon_dn
TLSCertificateFile ROOT/crt
TLSCertificateKeyFile ROOT/key
database mdb
suffix {BASE}
directory ROOT
dbnosync
access to attrs=userPassword by * auth
access to dn.subtree={GROUPS} by users read
access to * by * read
"""


def person(uid, password=PASSWORD, below=PEOPLE, more=""):
    name = uid.replace(",", "\\,")
    fields = f"objectClass: inetOrgPerson\nuid: {uid}\ncn: admins\nsn: x\nuserPassword: {password}"
    return f"dn: uid={name},{below}\n{fields}\n{more}"


def group(name, *members):
    listed = "".join(f"memberUid: {member}\n" for member in members)
    return f"dn: cn={name},{GROUPS}\nobjectClass: posixGroup\ncn: {name}\ngidNumber: 1\n{listed}"


ENTRIES = [
    f"dn: {BASE}\nobjectClass: domain\ndc: example\n",
    *(
        f"dn: ou={ou},{BASE}\nobjectClass: organizationalUnit\nou: {ou}\n"
        for ou in ("People", "Groups")
    ),
    f"dn: cn=reader,{BASE}\nobjectClass: person\ncn: reader\nsn: x\nuserPassword: reading\n",
    person("ann", more=f"seeAlso: cn=oncall,{GROUPS}\n"),
    person("Bob"),
    person(ODD, ODD_PASSWORD),
    person("twin"),
    person("twin", below=BASE),
    group("ops", "ann", "twin"),
    group("admins", "root"),
    group("odd", ODD),
    f"dn: cn=dba,{GROUPS}\nobjectClass: groupOfNames\ncn: dba\nmember: uid=ann,{PEOPLE}\n",
]


@pytest.fixture(scope="module")
def slapd():
    """The settings that reach it, and its ports as `port` and `tls_port`."""
    with Fleet(BIN) as fleet:
        config = write(fleet.root / "ldap/slapd.conf", CONFIG.replace("ROOT", f"{fleet.root}/ldap"))
        ca_file = certificate(config.parent)["ssl_crt"]
        entries = "\n".join(ENTRIES).encode()
        subprocess.run(["/usr/sbin/slapadd", "-q", "-f", config], input=entries, check=True)
        port, tls_port = fleet.free_port(), fleet.free_port()
        uris = f"ldap://{HOST}:{port} ldaps://{HOST}:{tls_port}"
        argv = ["/usr/sbin/slapd", "-d0", "-f", str(config), "-h", uris]
        await_port(Daemon(fleet, "slapd", argv).start(), tls_port)
        yield {"server": HOST, "port": port, "basedn": BASE, "ca_file": ca_file}, tls_port


def prefixed(slapd, settings):
    return {f"auth.ldap.{key}": value for key, value in (slapd[0] | settings).items()}


def log_in(slapd, settings, user, password=PASSWORD):
    read = read_ldap_settings(MasterConfig(raw=prefixed(slapd, settings)))
    return Directory(read, read.uris[0]).log_in(user, password)


@pytest.mark.parametrize("way", [SEARCH, DIRECT])
def test_passwords_names_and_groups(slapd, way):
    assert log_in(slapd, way, "ann") == ("ann", ["ops"])
    assert log_in(slapd, way, "\uff21NN") == ("ann", ["ops"])
    assert log_in(slapd, way, "bob") == ("Bob", [])
    assert log_in(slapd, way, ODD, ODD_PASSWORD) == (ODD, ["odd"])
    assert [log_in(slapd, way, "ann", password) for password in ("wrong", "", " ")] == [None] * 3
    for name in ("nobody", "an*", "ann)(uid=ann", "\\61nn", f"ann,{PEOPLE}", "{{ username }}"):
        assert log_in(slapd, way, name) is None, name


def test_a_name_that_two_entries_have_is_refused(slapd):
    assert log_in(slapd, SEARCH, "twin") is None


def test_a_name_cannot_reach_into_another_branch(slapd):
    way = {"binddn": f"uid={{{{ username }}}},{BASE}"}
    assert log_in(slapd, way, "twin") == ("twin", ["ops"])
    assert log_in(slapd, way, "ann,ou=People") is None


BY_DN = {"groupclass": "groupOfNames", "accountattributename": "member"}
ON_THE_USER = {"groupou": "", "groupclass": "person", "accountattributename": "uid"}
FREEIPA = {"freeipa": True, "group_basedn": GROUPS, "group_filter": "(objectClass=groupOfNames)"}


@pytest.mark.parametrize(
    ("settings", "groups"),
    [
        (SEARCH | BY_DN, ["dba"]),
        (SEARCH | ON_THE_USER | {"groupattribute": "seeAlso"}, ["oncall"]),
        (SEARCH | BY_DN | FREEIPA, ["dba"]),
        (DIRECT | BY_DN | {"activedirectory": True, "accountattributename": "uid"}, ["dba"]),
        ({"anonymous": True, "filter": "(&(sn=x)(uid={{username}}))"}, ["ops"]),
    ],
)
def test_each_way_to_keep_groups(slapd, settings, groups):
    assert log_in(slapd, settings, "ann") == ("ann", groups)
    assert log_in(slapd, settings, "Bob") == ("Bob", [])


@pytest.mark.parametrize("is_ldaps", [False, True])
def test_the_certificate_is_checked(slapd, is_ldaps):
    way = SEARCH | ({"tls": True, "port": slapd[1]} if is_ldaps else {})
    assert log_in(slapd, way, "ann")
    with pytest.raises(Exception, match=r"self.signed"):
        log_in(slapd, way | {"ca_file": ""}, "ann")
    with pytest.raises(Exception, match=r"not valid for .*localhost"):
        log_in(slapd, way | {"server": "localhost"}, "ann")
    assert log_in(slapd, way | {"ca_file": "", "no_verify": True}, "ann")


def test_tls_can_be_switched_off(slapd):
    assert log_in(slapd, SEARCH | {"ca_file": "", "starttls": False}, "ann")


def test_a_fault_of_the_settings_is_no_wrong_password(slapd, caplog):
    raw = prefixed(slapd, SEARCH | {"bindpw": "outdated"})
    backends = Backends(MasterConfig(external_auth={"ldap": {}}, raw=raw))
    with pytest.raises(CommandError, match="see its log"):
        asyncio.run(backends.identify("ldap", "ann", PASSWORD))
    assert "auth.ldap.bindpw is wrong" in caplog.text
    assert "outdated" not in caplog.text


def test_through_the_api_with_the_first_server_down(slapd, fleet):
    uris = f"ldap://{HOST}:{fleet.free_port()} ldaps://{HOST}:{slapd[1]}"
    rules = {"ldap": {"ops%": ["test.*"], "admins%": [".*"]}}
    api = start_api(fleet, prefixed(slapd, SEARCH | {"uri": uris}) | {"external_auth": rules})

    def post(user, password=PASSWORD):
        return api.client().post(
            "/login", json={"username": user, "password": password, "eauth": "ldap"}
        )

    login = post("ANN").json()["return"][0]
    assert (login["user"], login["perms"]) == ("ann", ["test.*"])
    assert [post("ann", "").status_code, post("Bob").status_code] == [401, 401]
    assert "auth.ldap" not in api.master.log()
