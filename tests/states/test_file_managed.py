import os
import tracemalloc

import pytest


def mode_of(path):
    return os.lstat(path).st_mode & 0o7777


def test_a_dry_run_predicts_what_a_real_run_does(site):
    path = site.write("work/conf", "old\n")
    arguments = {"contents": "new", "mode": 600}
    predicted = site.state("file.managed", path, test=True, **arguments)
    assert (predicted["result"], path.read_text()) == (None, "old\n")
    assert site.state("file.managed", path, **arguments)["changes"] == predicted["changes"]
    assert (path.read_text(), mode_of(path)) == ("new\n", 0o600)
    assert site.state("file.managed", path, **arguments)["changes"] == {}


def test_an_unknown_user_fails_only_the_real_run(site):
    arguments = {"contents": "x", "user": "no-such-user", "makedirs": True}
    assert site.state("file.managed", site.work / "a/f", test=True, **arguments)["result"] is None
    result = site.state("file.managed", site.work / "a/f", **arguments)
    assert result["comment"] == "User no-such-user is not available"
    assert os.listdir(site.work) == []


def test_check_cmd_sees_a_private_copy_and_can_refuse_it(site):
    path = site.write("work/conf", "good\n")
    (scratch := site.root / "scratch dir").mkdir()
    result = site.state(
        "file.managed",
        path,
        contents="bad",
        mode=644,
        tmp_dir=str(scratch),
        tmp_ext=".conf",
        check_cmd="""sh -c 'stat -c %a "$0"; echo "${0##*.}"; cat "$0"; exit 1'""",
    )
    assert result["comment"].splitlines() == ["check_cmd execution failed", "600", "conf", "bad"]
    assert (result["changes"], path.read_text(), os.listdir(scratch)) == ({}, "good\n", [])


def test_a_backup_keeps_the_old_content_and_mode(site):
    path = site.write("work/key", "old\n")
    path.chmod(0o600)
    site.state("file.managed", path, contents="new", backup="minion")
    (backup,) = site.root.glob("sysroot/**/file_backup/**/key_*")
    assert (backup.read_text(), mode_of(backup)) == ("old\n", 0o600)


def test_a_large_file_is_streamed(site):
    site.write("states/big", b"new line\n" * 4_000_000)
    path = site.write("work/big", b"old line\n" * 4_000_000)
    site.state("file.managed", site.work / "warm-up", contents="x")
    tracemalloc.start()
    try:
        result = site.state("file.managed", path, source="salt://big")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert result["changes"] == {"diff": "Replace large text file"}
    assert peak < path.stat().st_size / 2
    assert site.state("file.managed", path, source="salt://big")["changes"] == {}


def test_a_template_gets_lf_and_does_not_change_its_defaults(site):
    site.write("states/t.j2", b"{{ a }}\r\n{{ b }}\r\n")
    defaults = {"a": 1, "b": 2}
    arguments = {"template": "jinja", "defaults": defaults, "context": {"b": 3}}
    site.state("file.managed", site.work / "f", source="salt://t.j2", **arguments)
    assert ((site.work / "f").read_bytes(), defaults) == (b"1\n3\n", {"a": 1, "b": 2})


def test_owner_is_taken_as_user_with_a_warning(site):
    result = site.state("file.managed", site.work / "f", contents="x", owner=os.getuid())
    assert result["result"] is True
    assert "'owner'" in result["warnings"][0]


def test_a_pipe_is_not_replaced(site):
    os.mkfifo(site.work / "pipe")
    assert (
        "not a regular file"
        in site.state("file.managed", site.work / "pipe", contents="x")["comment"]
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"mode": 999}, "Invalid mode"),
        ({"mode": "u+x"}, "Invalid mode"),
        ({"user": ["a"]}, "'user' must be"),
        ({"contents": "x", "source": "salt://x"}, "cannot be used in combination"),
        ({"contents": "x", "contents_grains": "id"}, "Only one of"),
        ({"contents": "é", "encoding": "ascii"}, "cannot be encoded as ascii"),
        ({"contents": "x", "encoding": "klingon"}, "unknown encoding"),
        ({"contents": "x", "template": "jinja", "context": "a"}, "'context' must be a mapping"),
        ({"contents": "{{ nope }}", "template": "jinja"}, "nope"),
        ({"contents": "x", "check_cmd": "'"}, "malformed"),
        ({"contents": "x", "selinux": {"type": "etc_t"}}, "'selinux' takes seuser"),
        ({"contents": "x", "attrs": "?"}, "cannot be set"),
        ({"source": "salt://../conf/minion"}, "not found"),
        ({"source": ["salt://a", "/no/such/file"]}, "none of the specified sources"),
        ({"source": "s3://bucket/key"}, "scheme is not supported"),
    ],
)
def test_bad_arguments_are_named_and_write_nothing(site, arguments, words):
    result = site.state("file.managed", site.work / "f", **arguments)
    assert (result["result"], os.listdir(site.work)) == (False, [])
    assert words in result["comment"]


def test_serialize_spares_a_file_that_it_cannot_read(site):
    path = site.write("work/c.json", "{broken")
    arguments = {"dataset": {"a": 1}, "serializer": "json", "merge_if_exists": True}
    assert "Failed to deserialize" in site.state("file.serialize", path, **arguments)["comment"]
    assert path.read_text() == "{broken"


def test_serialize_hides_merged_values_on_request(site):
    path = site.write("work/c.yaml", "a: 1\n")
    arguments = {"dataset": {"b": "secret"}, "merge_if_exists": True, "show_changes": False}
    assert site.state("file.serialize", path, **arguments)["changes"] == {
        "diff": "<show_changes=False>"
    }
    assert path.read_text() == "a: 1\nb: secret\n"


@pytest.mark.system
def test_owners_are_set_and_kept(site):
    path = site.work / "a/f"
    made = site.state("file.managed", path, contents="1", user=4242, group=4243, makedirs=True)
    assert made["changes"] == {"diff": "New file", "user": 4242, "group": 4243}
    site.state("file.managed", path, contents="2")
    assert {(each.stat().st_uid, each.stat().st_gid) for each in (path, path.parent)} == {
        (4242, 4243)
    }


@pytest.mark.system
def test_attrs_are_set_and_survive_new_content(site):
    path = site.write("work/f", "1\n")
    assert site.state("file.managed", path, attrs="d")["changes"]["attrs"]["new"] == "d"
    assert list(site.state("file.managed", path, contents="2", attrs="d")["changes"]) == ["diff"]
    assert site.state("file.managed", path, contents="2", attrs="d")["changes"] == {}


def test_the_old_name_of_show_changes_hides_a_diff(site):
    path = site.write("work/key", "old secret")
    done = site.state("file.managed", path, contents="new secret", show_diff=False)
    assert done["changes"] == {"diff": "<show_changes=False>"}
    assert "warnings" not in done
