"""Accounts with BusyBox. Debian builds it without these tools, so they are stand-ins."""

import pytest
from support.packages import changes_of
from support.stand_ins import install_recording, take_calls
from support.throwaway import root  # noqa: F401

pytestmark = pytest.mark.system


@pytest.fixture
def host(root):  # noqa: F811
    root.configure(providers={"user": "busybox"})
    root.run(["useradd", "--create-home", "--uid=4000", "--user-group", "ada"])
    install_recording(root, "adduser")
    install_recording(root, "addgroup", 'test $# != 2 || gpasswd -a "$1" "$2"')
    return root


def test_what_busybox_has_no_tool_for_is_edited(host):
    results = host.apply("""
        group: {group.present: [name: ada, gid: 4100]}
        ada:
          user.present:
            - uid: 4001
            - allow_uid_change: True
            - home: /srv/ada
            - persist_home: True
            - fullname: Ada
            - groups: [adm]
        ageing: {user.present: [name: ada, maxdays: 30]}
    """)
    assert "install the package 'shadow'" in results.pop("ageing")["comment"]
    assert all(changes_of(results).values())
    assert host.run(["getent", "passwd", "ada"]).stdout == "ada:x:4001:4100:Ada:/srv/ada:/bin/sh\n"
    assert host.run(["stat", "-c", "%u", "/srv/ada/.profile"]).stdout == "4001\n"
    assert take_calls(host) == ["addgroup ada adm"]


def test_a_system_user_gets_a_group_of_its_own(host):
    assert host.salt_call("user.add", "svc", system=True, createhome=False) is True
    assert take_calls(host) == ["addgroup -S -- svc", "adduser -G svc -g  -D -S -H -- svc"]


def test_a_home_that_is_not_the_users_own_is_neither_taken_nor_removed(host):
    install_recording(host, "deluser")
    host.run(["usermod", "--home=/srv", "nobody"])
    assert host.salt_call("user.add", "web", home="/srv", gid="adm") is True
    assert "not owned by nobody" in host.salt_call("user.delete", "nobody", remove=True)
    assert take_calls(host) == ["adduser -G adm -h /srv -g  -D -H -- web"]
