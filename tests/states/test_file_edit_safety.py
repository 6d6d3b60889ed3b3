"""Edits keep secrets, links and open files, and do not undo each other."""

import multiprocessing
import os
import stat
import struct

import pytest
from support.converging import converge, refusal

ACL = "system.posix_acl_access"
BEFORE = "[s]\nkey=old-secret\n#off=old-secret\n"
STATES = {
    "file.replace": {"pattern": "^key=old-secret", "repl": "key=new-secret"},
    "file.line": {"mode": "replace", "match": "^key", "content": "key=new-secret"},
    "file.keyvalue": {"key": "key", "value": "new-secret"},
    "file.blockreplace": {"content": "new-secret", "prepend_if_not_found": True},
    "file.append": {"text": "new-secret"},
    "file.prepend": {"text": "new-secret"},
    "file.comment": {"regex": "key=old-secret"},
    "file.uncomment": {"regex": "off=old-secret"},
    "file.patch": {"source": "salt://patch"},
    "file.serialize": {
        "serializer": "configparser",
        "merge_if_exists": True,
        "dataset": {"s": {"key": "new-secret"}},
    },
    "file.decode": {"encoded_data": "bmV3LXNlY3JldA=="},
    "ini.options_present": {"sections": {"s": {"key": "new-secret"}}},
    "ini.options_absent": {"sections": {"s": ["key"]}},
    "ini.sections_present": {"sections": ["t"]},
    "ini.sections_absent": {"sections": ["s"]},
}
FUNCTIONS = {
    "file.replace": ["old", "new"],
    "file.line": ["new", "^key", "replace"],
    "file.blockreplace": ["[s]", "#off=", "new\n"],
    "file.append": ["new"],
    "file.prepend": ["new"],
    "file.comment": ["key"],
    "file.uncomment": ["off"],
    "file.sed": ["old", "new"],
    "ini.set_option": [{"new": 1}],
    "ini.remove_option": ["s", "key"],
    "ini.remove_section": ["s"],
}
hiding = pytest.mark.parametrize("option", ["show_changes", "show_diff"])


@pytest.fixture
def file(site):
    hunk = "@@ -1,3 +1,3 @@\n [s]\n-key=old-secret\n+key=new-secret\n #off=old-secret\n"
    site.write("states/patch", f"--- f\n+++ f\n{hunk}")
    return site.write("work/f", BEFORE)


@hiding
@pytest.mark.parametrize("function", STATES)
def test_hidden_changes_are_reported_without_content(site, file, function, option):
    arguments = STATES[function] | {option: False}
    results = [site.state(function, file, test=test, **arguments) for test in (True, False, False)]
    assert [result["result"] for result in results] == [None, True, True]
    assert results[1]["changes"], "requisites need to see a change"
    assert "-secret" not in str(results)


@hiding
@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        ("file.replace", {"pattern": "(old-secret", "repl": ""}),
        ("file.replace", {"pattern": "old-secret", "repl": r"\g<new-secret>"}),
        ("file.line", {"mode": "delete", "match": "(old-secret"}),
        ("file.blockreplace", {"insert_after_match": "(old-secret"}),
        ("file.blockreplace", {"source": "salt://broken"}),
        ("file.append", {"source": "salt://broken"}),
        ("file.prepend", {"source": "salt://broken"}),
        ("file.comment", {"regex": "new-secret"}),
        ("file.uncomment", {"regex": "new-secret"}),
        ("file.patch", {"source": "salt://broken", "template": "jinja"}),
        ("file.patch", {"source": "salt://malformed"}),
        ("file.serialize", {"dataset": {"a": 1}, "merge_if_exists": True}),
        ("ini.options_present", {"sections": {"s": {"key=new-secret": 1}}}),
    ],
)
def test_errors_of_hidden_edits_quote_no_content(site, file, function, arguments, option):
    site.write("states/broken", "new-secret {{ oops")
    site.write("states/malformed", "--- f\n+++ f\n@@ -1,2 +1,2 @@\n-[s]\nnew-secret\n")
    assert "-secret" in site.state(function, file, **arguments)["comment"]
    result = site.state(function, file, **arguments, **{option: False})
    assert result["result"] is False
    assert "-secret" not in str(result)


@pytest.mark.parametrize("function", STATES)
def test_a_state_reaches_every_name_of_a_file(site, file, function):
    os.link(file, other := site.work / "other")
    converge(site, function, file, **STATES[function])
    assert other.read_text() == file.read_text() != BEFORE


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_function_reaches_every_name_of_a_file(site, file, function):
    os.link(file, other := site.work / "other")
    (link := site.work / "link").symlink_to(file)
    assert site.call(function, str(link), *FUNCTIONS[function])
    assert other.read_text() == file.read_text() != BEFORE


def test_a_program_that_has_a_file_open_keeps_writing_to_it(site):
    file = site.write("work/log", "unfinished")
    with file.open("a", buffering=1) as log:
        converge(site, "file.append", file, text="state")
        log.write("program\n")
        site.call("file.append", str(file), "function")
        log.write("program\n")
    assert file.read_text() == "unfinished\nstate\nprogram\nfunction\nprogram\n"


@pytest.mark.linux
@pytest.mark.parametrize(
    "function", ["replace", "line", "blockreplace", "comment", "uncomment", "sed"]
)
def test_a_backup_is_no_more_readable_than_its_original(site, file, function):
    entries = [(0x01, 6, -1), (0x02, 4, 4321), (0x04, 0, -1), (0x10, 4, -1), (0x20, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    os.setxattr(file, ACL, acl)
    name = f"file.{function}"
    if name in STATES:
        converge(site, name, file, backup=True, **STATES[name])
    else:
        site.call(name, str(file), *FUNCTIONS[name])
    (backup,) = site.work.glob("f.*")
    assert backup.read_text() == BEFORE
    assert os.getxattr(backup, ACL) == os.getxattr(file, ACL) == acl


@pytest.mark.parametrize("make", [os.link, os.symlink])
def test_a_backup_is_not_written_through_a_link_that_has_its_name(site, file, make):
    file.chmod(0o600)
    make(public := site.write("work/public", "public\n"), backup := site.work / "f.bak")
    converge(site, "file.replace", file, **STATES["file.replace"])
    assert (public.read_text(), backup.read_text()) == ("public\n", BEFORE)
    assert stat.S_IMODE(backup.lstat().st_mode) == 0o600


def test_parallel_states_all_arrive(site):
    site.configure(**{"hosts.file": str(site.work / "hosts")})
    results = site.apply(
        """\
        {% for n in range(4) %}
        append-{{ n }}:
          file.append: [name: @WORK@/text, text: 'a{{ n }}', parallel: true]
        prepend-{{ n }}:
          file.prepend: [name: @WORK@/text, text: 'p{{ n }}', parallel: true]
        ini-{{ n }}:
          ini.options_present: [name: @WORK@/ini, sections: {k{{ n }}: 1}, parallel: true]
        merge-{{ n }}:
          file.serialize:
            [name: @WORK@/yaml, dataset: {k{{ n }}: 1}, merge_if_exists: true, parallel: true]
        host-{{ n }}:
          host.present: [ip: '::{{ n }}', parallel: true]
        {% endfor %}
        """
    )
    assert {result["result"] for result in results.values()} == {True}
    counts = {file.name: len(file.read_text().splitlines()) for file in site.work.iterdir()}
    assert counts == {"text": 8, "ini": 4, "yaml": 4, "hosts": 4}


def test_edits_by_separate_jobs_all_arrive(site):
    site.configure(**{"hosts.file": str(site.work / "hosts")})
    text, rotate = site.write("work/text", "end\n"), site.write("work/rotate", "")

    def job(n):
        site.call("file.append", str(text), f"a{n}")
        site.call("file.prepend", str(text), f"p{n}")
        site.call("file.replace", str(text), "^end", f"r{n}\nend", backup=False)
        site.call("file.sed", str(text), "^end", rf"s{n}\nend", backup=False)
        site.call("ini.set_option", str(site.work / "ini"), {f"k{n}": 1})
        site.call("hosts.add_host", f"::{n}", "name")
        site.call("logrotate.set", f"k{n}", 1, conf_file=str(rotate))

    jobs = [multiprocessing.get_context("fork").Process(target=job, args=[n]) for n in range(6)]
    for each in jobs:
        each.start()
    for each in jobs:
        each.join()
    counts = {file.name: len(file.read_text().splitlines()) for file in site.work.iterdir()}
    assert counts == {"text": 25, "ini": 6, "hosts": 6, "rotate": 6}


def test_a_backup_does_not_replace_a_folder(site, file):
    kept = site.write("work/f.bak/kept", "x")
    assert "that is a folder" in refusal(site, "file.replace", file, **STATES["file.replace"])
    assert (kept.read_text(), file.read_text()) == ("x", BEFORE)


@hiding
@pytest.mark.parametrize(
    ("function", "name", "arguments"),
    [
        ("host.present", "a", {"ip": "::2", "comment": "new-secret"}),
        ("host.absent", "b", {"ip": "fe80::1%old-secret"}),
        ("host.only", "::1", {"hostnames": "new-secret"}),
        ("alias.present", "a", {"target": "new-secret"}),
        ("logrotate.set", "a", {"key": "mail", "value": "new-secret"}),
    ],
)
def test_system_files_are_hidden_too(site, monkeypatch, function, name, arguments, option):
    monkeypatch.setenv("PATH", str(site.root / "bin"))
    site.write("bin/newaliases", "#!/bin/sh\n").chmod(0o755)
    hosts = site.write("work/hosts", "::1 old-secret\nfe80::1%old-secret a b\n")
    site.configure(**{"hosts.file": str(hosts), "aliases.file": str(site.work / "aliases")})
    if function == "logrotate.set":
        arguments = arguments | {"conf_file": str(site.write("work/rotate", "mail old-secret\n"))}
    arguments = arguments | {option: False}
    results = [site.state(function, name, test=test, **arguments) for test in (True, False, False)]
    assert [result["result"] for result in results] == [None, True, True]
    assert "-secret" not in str(results)


@pytest.mark.parametrize("options", ["", "--silent"])
def test_a_patch_of_a_folder_reaches_every_name_of_a_file(site, options):
    diff = "".join(f'--- "{n}"\n+++ "{n}"\n@@ -1 +1 @@\n-1\n+2\n' for n in ("d/a b", "c"))
    site.write("states/p", diff)
    files = [site.write(f"work/{name}", "1\n") for name in ("d/a b", "c")]
    os.link(files[0], twin := site.root / "twin")
    assert site.state("file.patch", site.work, source="salt://p", options=options)["result"]
    assert {file.read_text() for file in (*files, twin)} == {"2\n"}
    assert twin.samefile(files[0])
    assert os.listdir(site.work / "d") == ["a b"]


def test_what_a_checker_says_of_hidden_content_is_hidden(site):
    arguments = {"contents": "new-secret", "check_cmd": "sh -c 'cat $0; false'"}
    result = site.state("file.managed", site.work / "f", show_changes=False, **arguments)
    assert (result["result"], "-secret" in str(result)) == (False, False)
