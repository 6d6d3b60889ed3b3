"""The execution functions that read and edit text files."""

import os

import pytest

TEXT = "one\n  two\n#three\n"


@pytest.mark.parametrize(
    ("function", "arguments", "result"),
    [
        ("search", {"pattern": "^one$"}, True),
        ("search", {"pattern": "^two"}, False),
        ("search", {"pattern": "ONE.*TWO", "flags": ["IGNORECASE", "DOTALL"]}, True),
        ("contains", {"text": " two\n#th "}, True),
        ("contains", {"text": "t.o"}, False),
        ("contains_regex", {"regex": "^three", "lchar": "#"}, True),
        ("contains_regex", {"regex": "^three"}, False),
        ("contains_glob", {"glob_expr": "o?e*"}, True),
        ("contains_glob", {"glob_expr": "two"}, False),
        ("replace", {"pattern": "two", "repl": "", "search_only": True}, True),
        ("replace", {"pattern": "two", "repl": "", "dry_run": True, "show_changes": False}, True),
        ("comment", {"regex": "four"}, False),
        ("line", {"mode": "delete", "match": "four"}, False),
    ],
)
def test_reading(site, function, arguments, result):
    file = site.write("work/f", TEXT)
    assert site.call(f"file.{function}", str(file), **arguments) is result
    assert (os.listdir(site.work), file.read_text()) == (["f"], TEXT)


@pytest.mark.parametrize(
    ("function", "arguments", "result", "after"),
    [
        ("append", ["a", 1], 'Wrote 2 lines to "{}"', f"{TEXT}a\n1\n"),
        ("prepend", ["a"], 'Prepended 1 lines to "{}"', f"a\n{TEXT}"),
        ("comment", ["one"], "--- \n+++ \n@@ -1 +1 @@\n-one\n+#one\n", f"#{TEXT}"),
        (
            "comment_line",
            ["three", "#", False],
            "--- \n+++ \n@@ -1 +1 @@\n-#three\n+three\n",
            TEXT.replace("#", ""),
        ),
        (
            "replace",
            ["o(n)e", r"\1"],
            "--- \n+++ \n@@ -1,3 +1,3 @@\n-one\n+n\n   two\n #three\n",
            "n\n  two\n#three\n",
        ),
    ],
)
def test_editing(site, function, arguments, result, after):
    file = site.write("work/f", TEXT)
    assert site.call(f"file.{function}", str(file), *arguments) == result.format(file)
    assert file.read_text() == after


def test_grep(site):
    file = site.write("work/f", TEXT)
    assert site.call("file.grep", str(file), "TWO", "-i", "-n")["stdout"] == "2:  two"
    assert site.call("file.grep", str(file), "-four")["retcode"] == 1


@pytest.mark.parametrize(
    ("arguments", "after"),
    [
        ({"before": "o", "after": "/", "limit": "tw"}, "one\n  tw/\n#three\n"),
        ({"before": "e", "after": "", "limit": "#", "negate_match": True}, "on\n  two\n#three\n"),
        ({"before": "t.o", "after": "2", "escape_all": True}, TEXT),
    ],
)
def test_sed(site, arguments, after):
    file = site.write("work/f", TEXT)
    assert site.call("file.sed", str(file), **arguments)["retcode"] == 0
    assert (file.read_text(), (site.work / "f.bak").read_text()) == (after, TEXT)


def test_a_failed_sed_changes_nothing(site):
    file = site.write("work/f", TEXT)
    assert site.call("file.sed", str(file), "(", "")["retcode"] == 1
    assert (os.listdir(site.work), file.read_text()) == (["f"], TEXT)


def test_patch(site):
    file, diff = site.write("work/f", "1\n"), site.write("p", "--- f\n+++ f\n@@ -1 +1 @@\n-1\n+2\n")
    assert site.call("file.patch", str(file), str(diff), dry_run=True)["retcode"] == 0
    assert file.read_text() == "1\n"
    assert site.call("file.patch", str(site.work), str(diff))["stdout"] == "patching file f"
    assert site.call("file.patch", str(file), str(diff))["retcode"] == 1
    assert (os.listdir(site.work), file.read_text()) == (["f"], "2\n")


HOSTS = "10.0.0.4 db db1\n::1 db\n"


@pytest.mark.parametrize(
    ("function", "arguments", "result", "after"),
    [
        ("get_alias", ["10.0.0.4"], ["db", "db1"], HOSTS),
        ("get_ip", ["web"], "", HOSTS),
        ("has_pair", ["10.0.0.4", ["db1", "db"]], True, HOSTS),
        ("has_pair", ["::1", "db1"], False, HOSTS),
        ("add_host", ["::2", "web"], True, f"{HOSTS}::2\t\tweb\n"),
        ("rm_host", ["::1", "db"], True, "10.0.0.4 db db1\n"),
        ("set_host", ["::1", "a b", "note"], True, "10.0.0.4 db db1\n::1\t\ta b\t\t# note\n"),
        ("set_comment", ["::2", "note"], False, HOSTS),
    ],
)
def test_hosts(site, function, arguments, result, after):
    site.configure(**{"hosts.file": str(file := site.write("work/hosts", HOSTS))})
    assert site.call(f"hosts.{function}", *arguments) == result
    assert file.read_text() == after


ALIASES = "root: ada, bo\nabuse: root\n"


@pytest.mark.parametrize(
    ("function", "arguments", "result", "after"),
    [
        ("get_target", ["root"], "ada, bo", ALIASES),
        ("get_target", ["web"], "", ALIASES),
        ("has_target", ["root", ["ada", "bo"]], True, ALIASES),
        ("has_target", ["root", "ada"], False, ALIASES),
        ("set_target", ["web", "root"], True, f"{ALIASES}web: root\n"),
        ("rm_alias", ["root"], True, "abuse: root\n"),
    ],
)
def test_aliases(site, monkeypatch, function, arguments, result, after):
    site.configure(**{"aliases.file": str(file := site.write("work/aliases", ALIASES))})
    site.write("bin/newaliases", "#!/bin/sh\n").chmod(0o755)
    monkeypatch.setenv("PATH", str(site.root / "bin"))  # so the machine's own is not run
    assert site.call(f"aliases.{function}", *arguments) == result
    assert file.read_text() == after
