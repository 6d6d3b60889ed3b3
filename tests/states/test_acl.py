import os
import subprocess

import pytest
from support.converging import converge, refusal

from saltern.errors import ArgumentError, CommandError

pytestmark = pytest.mark.linux


def entries(path):
    return subprocess.check_output(["getfacl", "-cnpE", path], text=True).split()


@pytest.fixture
def file(site):
    return site.write('work/tree/-a "b"\\ c\n', "")


def test_an_entry_is_added_changed_and_removed(site, file):
    who = {"acl_type": "user", "acl_name": "daemon"}
    added = converge(site, "acl.present", file, **who, perms="rw")
    assert added["changes"] == {"new": who | {"perms": "rw"}}
    changed = converge(site, "acl.present", file, **who, perms=5)
    assert changed["changes"]["old"] == who | {"perms": "rw-"}
    assert "user:1:r-x" in entries(file)
    assert site.state("acl.present", file, acl_type="u", acl_name=1, perms="r-x")["changes"] == {}
    converge(site, "acl.absent", file, **who)
    assert "user:1:r-x" not in entries(file)


def test_a_mask_that_takes_rights_away_is_widened(site, file):
    converge(site, "acl.present", file, acl_type="group", acl_name=4321, perms="rw")
    file.chmod(0o600)
    converge(site, "acl.present", file, acl_type="group", acl_name=4321, perms="rw")
    assert "mask::rw-" in entries(file)


def test_the_owner_is_not_the_entry_with_the_owners_name(site, file):
    converge(site, "acl.present", file, acl_type="user", acl_name=os.getuid(), perms="rw")
    converge(site, "acl.present", file, acl_type="user", perms="r")
    converge(site, "acl.present", file, acl_type="other", perms="")
    assert {"user::r--", f"user:{os.getuid()}:rw-", "other::---"} < set(entries(file))
    converge(site, "acl.absent", file, acl_type="user", acl_name=os.getuid())


def test_recursion_and_defaults(site, file):
    tree, outside = file.parent, site.write("work/outside", "")
    (tree / "inner").mkdir()
    (tree / "link").symlink_to(outside)
    for kind in ("group", "default:group"):
        who = {"acl_type": kind, "acl_names": [4321, 4322], "recurse": True}
        converge(site, "acl.list_present", f"{tree}/", **who, perms="rX")
    assert "group:4321:r--" in entries(file)
    assert {"group:4322:r-x", "default:group:4322:r-x"} < set(entries(tree / "inner"))
    assert len(entries(outside)) == 3
    converge(site, "acl.list_absent", tree, **who)
    assert [entry for entry in entries(tree / "inner") if "4321" in entry] == ["group:4321:r-x"]


def test_force_removes_the_other_entries(site, file):
    assert site.call("acl.modfacl", "user", 4321, "r", str(file)) is True
    converge(site, "acl.present", file, acl_type="user", acl_name=4322, perms="r", force=True)
    assert [entry for entry in entries(file) if "432" in entry] == ["user:4322:r--"]


def test_the_functions(site, file):
    folder = str(file.parent)
    file.parent.chmod(0o2750)
    assert site.call("acl.version")[0].isdigit()
    assert site.call("acl.modfacl", "d:u", 4321, "rx", folder) is True
    acls = site.call("acl.getfacl", folder, recursive=True)
    assert list(acls) == [folder, str(file)]
    rights = {"permissions": {"read": True, "write": False, "execute": True}, "octal": 5}
    assert (acls[folder]["defaults"]["user"][1], acls[folder]["sgid"]) == ({"4321": rights}, True)
    assert site.call("acl.delfacl", "default:user", 4321, folder) is True
    assert site.call("acl.wipefacls", folder) is True
    assert entries(folder) == ["user::rwx", "group::r-x", "other::---"]
    with pytest.raises(CommandError, match="No such file"):
        site.call("acl.getfacl", f"{folder}/missing")
    with pytest.raises(ArgumentError, match="acl_name"):
        site.call("acl.modfacl", "user", "1:rwx,other", "r", folder)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"acl_type": "users"}, "Invalid acl_type"),
        ({"acl_type": "user", "perms": "r,o::rwx"}, "Invalid perms"),
        ({"acl_type": "user", "acl_name": "nobody-here"}, "There is no user nobody-here"),
        ({"acl_type": "default:user", "acl_name": 1}, "not a directory"),
    ],
)
def test_bad_arguments(site, file, arguments, words):
    assert words in refusal(site, "acl.present", file, **arguments)


def test_a_dry_run_allows_for_a_path_that_is_yet_to_be_made(site):
    path, who = site.work / "later", {"acl_type": "user", "acl_name": 1, "perms": "r"}
    assert site.state("acl.present", path, test=True, **who)["result"] is None
    assert refusal(site, "acl.present", path, **who) == f"{path} does not exist"
