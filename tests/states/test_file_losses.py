"""Inputs on which a file state could remove too much, or open too much."""

import os
import time

import pytest
from support.acls import COPIED_RIGHTS, rights_of, share_with_one_user
from support.converging import converge, refusal

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="hands files to another account")


def plant(site, *names, days=0, content="x"):
    for name in names:
        age(site.write(f"work/{name}", content), days)


def age(path, days):
    os.utime(path, (time.time() - days * 86400,) * 2, follow_symlinks=False)


def left(site):
    return sorted(str(path.relative_to(site.work)) for path in site.work.rglob("*"))


def mode_of(path):
    return path.stat().st_mode & 0o7777


@pytest.mark.parametrize(
    ("limits", "survivors"),
    [
        ({"age": 90}, ["future", "new", "new-large"]),
        ({"age": 90, "size": 0}, ["future", "new", "new-large"]),
        ({"size": "1K"}, ["future", "new", "old"]),
        ({"age": 90, "size": "1K"}, ["future", "new"]),
        ({"age": 90, "age_size_logical_operator": "AND"}, ["future", "new", "new-large"]),
        ({"age": 90, "size": "1K", "age_size_only": "size"}, ["future", "new", "old"]),
        ({"matches": ["new"]}, ["future", "old", "old-large"]),
    ],
)
def test_tidying_counts_only_the_limits_given(site, limits, survivors):
    for name, days in (("new", 0), ("old", 400)):
        plant(site, name, days=days)
        plant(site, f"{name}-large", days=days, content="x" * 2000)
    plant(site, "future", days=-400)
    converge(site, "file.tidied", site.work, **limits)
    assert left(site) == survivors


def test_tidying_by_a_limit_that_is_not_given_is_refused(site):
    plant(site, "new")
    assert "no 'size'" in refusal(site, "file.tidied", site.work, age=9, age_size_only="size")


@pytest.mark.parametrize(
    ("more", "survivors"),
    [
        ({}, ["busy", "busy/in", "busy/in/new"]),
        ({"exclude": ["keep"]}, ["busy", "busy/in", "busy/in/new", "idle", "idle/keep"]),
        ({"matches": ["busy|idle"]}, ["busy", "busy/in", "busy/in/new", "busy/old"]),
    ],
)
def test_a_folder_is_tidied_only_with_all_that_it_holds(site, more, survivors):
    plant(site, "busy/in/new")
    plant(site, "busy/old", "idle/old", "idle/keep", days=60)
    for folder in ("busy/in", "busy", "idle"):
        age(site.work / folder, 60)
    converge(site, "file.tidied", site.work, age=14, rmdirs=True, **more)
    assert left(site) == survivors


def test_tidying_follows_a_loop_of_links_once(site):
    plant(site, "d/old", days=60)
    (site.work / "d/up").symlink_to("..")
    converge(site, "file.tidied", site.work, age=14, followlinks=True)
    assert sorted(os.listdir(site.work / "d")) == ["up"]


@pytest.mark.parametrize("pattern", ["uploads", "uploads/", "up*", "E@^uploads$", ["x", "uploads"]])
@pytest.mark.parametrize("function", ["file.directory", "file.recurse"])
def test_clean_spares_all_that_an_excluded_folder_holds(site, function, pattern):
    site.write("states/www/uploads/readme", "x")
    plant(site, "uploads/readme", "uploads/2026/photo", "stray")
    source = {"source": "salt://www"} if function == "file.recurse" else {}
    converge(site, function, site.work, clean=True, exclude_pat=pattern, **source)
    assert left(site) == ["uploads", "uploads/2026", "uploads/2026/photo", "uploads/readme"]


@pytest.mark.parametrize(
    "requisite",
    [
        "require: [file: site-*]",
        "require: [sls: sites]",
        "require: [site-shop]",
        "require: [file: '*/shop']",
        "watch: [file: site-shop]",
        "require_any: [file: site-shop]",
    ],
)
def test_clean_spares_what_it_depends_on(site, requisite):
    plant(site, "real/stray")
    (site.work / "alias").symlink_to("real")
    site.write("states/sites.sls", "site-shop: {file.managed: [name: @WORK@/alias/shop]}")
    results = site.apply(
        f"include: [sites]\nit: {{file.directory: [name: @WORK@/real, clean: true, {requisite}]}}"
    )
    assert results["it"]["changes"]["removed"] == [f"{site.work}/real/stray"]
    assert os.listdir(site.work / "real") == ["shop"]


@pytest.mark.parametrize("asked_by", ["state", "config"])
@pytest.mark.parametrize("function", ["file.directory", "file.recurse"])
def test_clean_makes_the_backups_that_are_asked_for(site, function, asked_by):
    names = ("stray", "folder/deep/stray", "daily/in-the-way")
    site.write("states/jobs/daily", "x")
    plant(site, *names, content="by hand")
    arguments = {"source": "salt://jobs"} if function == "file.recurse" else {}
    if asked_by == "config":
        site.configure(backup_mode="minion")
    else:
        arguments["backup"] = "minion"
    converge(site, function, site.work, clean=True, **arguments)
    for name in names:
        (copy,) = site.call("file.list_backups", str(site.work / name)).values()
        assert site.call("file.read", copy["Location"]) == "by hand"
        assert not (site.work / name).exists()


@pytest.mark.parametrize(
    ("function", "name", "arguments"),
    [
        ("file.symlink", "bin/tool", {"target": "@/usr/bin/tool"}),
        ("file.symlink", "usr/bin/tool", {"target": "tool"}),
        ("file.symlink", "usr/bin/tool", {"target": "@/shortcut"}),
        ("file.symlink", "usr", {"target": "@/usr/bin"}),
        ("file.symlink", "usr/bin", {"target": "@/bin/tool"}),
        ("file.symlink", "usr/bin/tool", {"target": "@/bin/tool", "backupname": "old"}),
        ("file.symlink", "other", {"target": "@/bin/tool", "backupname": "@/usr/bin/tool"}),
        ("file.symlink", "bin", {"target": "bin/tool"}),
        ("file.hardlink", "usr/bin/tool", {"target": "@/shortcut"}),
        ("file.rename", "usr/bin/tool", {"source": "@/shortcut"}),
        ("file.rename", "usr", {"source": "@/bin/tool"}),
        ("file.rename", "usr/bin", {"source": "@/bin"}),
        ("file.copy", "usr", {"source": "@/bin/tool"}),
        ("file.copy", "usr/bin", {"source": "@/bin"}),
        ("file.directory", "usr/bin/tool", {"backupname": "@/usr"}),
    ],
)
def test_force_never_replaces_the_source(site, function, name, arguments):
    plant(site, "usr/bin/tool", content="the only copy")
    plant(site, "other")
    (site.work / "bin").symlink_to("usr/bin")
    (site.work / "shortcut").symlink_to("usr/bin/tool")
    arguments = {key: path.replace("@", str(site.work)) for key, path in arguments.items()}
    comment = refusal(site, function, site.work / name, force=True, **arguments)
    assert "replace" in comment
    assert (site.work / "bin/tool").read_text() == "the only copy"


def test_renaming_a_file_to_another_spelling_of_itself_does_nothing(site):
    plant(site, "real/f")
    (site.work / "alias").symlink_to("real")
    result = site.state(
        "file.rename", site.work / "alias/f", source=f"{site.work}/real/f", force=True
    )
    assert (result["result"], result["changes"], os.listdir(site.work / "real")) == (
        True,
        {},
        ["f"],
    )


@pytest.mark.parametrize("function", ["file.symlink", "file.move", "file.rename"])
def test_a_function_does_not_replace_the_source_either(site, function):
    plant(site, "tool")
    (site.work / "shortcut").symlink_to("tool")
    force = {"force": True} if function == "file.symlink" else {}
    returned = site.run(function, f"{site.work}/shortcut", f"{site.work}/tool", **force)
    assert (returned.retcode, "replace" in returned.value) == (1, True)
    assert (site.work / "tool").read_text() == "x"


@pytest.mark.parametrize("name", ["work/t", "work/link", "work/twin", "states/t"])
def test_a_template_is_not_rendered_over_itself(site, name):
    template = site.write("work/t", "{{ 1 }}")
    (site.work / "link").symlink_to("t")
    os.link(template, site.work / "twin")
    site.write("states/t", "{{ 1 }}")
    source = "salt://t" if name == "states/t" else str(template)
    comment = refusal(site, "file.managed", site.root / name, source=source, template="jinja")
    assert "its own template" in comment
    assert (site.root / name).read_text() == "{{ 1 }}"


def test_a_managed_file_keeps_its_other_names(site):
    plant(site, "f")
    os.link(site.work / "f", site.work / "twin")
    converge(site, "file.managed", site.work / "f", contents="new", mode="0640")
    assert ((site.work / "twin").read_text(), mode_of(site.work / "twin")) == ("new\n", 0o640)


def test_a_recursive_mode_copes_with_many_hard_links(site):
    for number in range(30):
        plant(site, f"a/{number}")
        os.link(site.work / f"a/{number}", site.work / str(number))
    converge(site, "file.directory", site.work, file_mode=600, recurse=["mode"])
    assert {mode_of(path) for path in site.work.rglob("*") if path.is_file()} == {0o600}


def test_a_backup_or_a_copy_is_no_more_readable_than_the_original(site):
    plant(site, "d/key")
    share_with_one_user(original := site.work / "d/key")
    converge(site, "file.managed", original, contents="new", backup="minion")
    converge(site, "file.copy", site.work / "copy", source=str(original))
    converge(site, "file.copy", site.work / "folder", source=str(original.parent))
    assert site.call("file.copy", str(original), f"{site.work}/called") is True
    backup = site.call("file.list_backups", str(original))[0]["Location"]
    copies = [original, backup, *(site.work / name for name in ("copy", "folder/key", "called"))]
    assert [rights_of(path) for path in copies] == [(0, 4), *[COPIED_RIGHTS] * 4]


@pytest.mark.parametrize("zero", [0, "0", "0000"])
@pytest.mark.parametrize(
    ("function", "keyword"),
    [("file.directory", "dir_mode"), ("file.directory", "mode"), ("file.managed", "mode")],
)
@as_root
def test_mode_zero_is_a_mode(site, function, keyword, zero):
    converge(site, function, site.work / "closed", **{keyword: zero})
    assert mode_of(site.work / "closed") == 0


def test_recurse_sets_the_mode_of_every_folder_that_was_there(site):
    site.write("states/tree/a/b/f", "x")
    (site.work / "out/a/b").mkdir(parents=True)
    converge(site, "file.recurse", site.work / "out", source="salt://tree", dir_mode=700)
    assert [mode_of(site.work / name) for name in ("out", "out/a", "out/a/b")] == [0o700] * 3


@pytest.mark.parametrize(
    ("function", "name", "arguments"),
    [
        ("file.managed", "helper", {}),
        ("file.managed", "helper", {"contents": "new"}),
        ("file.directory", "", {"recurse": ["user"]}),
    ],
)
@as_root
def test_roots_set_id_bits_survive_a_change_of_owner(site, function, name, arguments):
    plant(site, "helper")
    (site.work / "helper").chmod(0o6755)
    converge(site, function, site.work / name, user="nobody", **arguments)
    assert mode_of(site.work / "helper") == 0o6755


@as_root
def test_another_users_set_id_program_does_not_become_roots(site):
    plant(site, "shell")
    os.chown(site.work / "shell", 4321, 4321)
    (site.work / "shell").chmod(0o4755)
    converge(site, "file.directory", site.work, user="root", recurse=["user"])
    assert mode_of(site.work / "shell") == 0o755


BOM = b"\xef\xbb\xbf"


@pytest.mark.parametrize(
    ("template", "encoding", "expected"),
    [
        (BOM + b"n,{{ 2 }}\n", None, BOM + b"n,2\n"),
        (BOM + b"{{ 2 }}\n", "utf-8-sig", BOM + b"2\n"),
        (BOM + b"{{ 2 }}\n", "utf-16", "2\n".encode("utf-16")),
        (BOM + b"{{ 2 }}\n", "UTF-16BE", "\ufeff2\n".encode("utf-16-be")),
        (BOM + "é{{ 2 }}".encode(), "latin-1", b"\xe92"),
        (b"{{ 2 }}\n", "utf-16-le", "2\n".encode("utf-16-le")),
        (b"a\r\n{{ 2 }}\r\n", None, b"a\n2\n"),
        (b'#jinja2: {"newline_sequence": "\\r\\n"}\na\n{{ 2 }}\n', None, b"a\r\n2\r\n"),
        ("no tags\r\n".encode("utf-16"), None, "no tags\r\n".encode("utf-16")),
    ],
)
@pytest.mark.parametrize("function", ["file.managed", "file.recurse"])
def test_a_templates_encoding(site, function, template, encoding, expected):
    site.write("states/d/f", template)
    name, source = ("d/f", "salt://d/f") if function == "file.managed" else ("d", "salt://d")
    arguments = {"source": source, "template": "jinja", "encoding": encoding, "makedirs": True}
    converge(site, function, site.work / name, **arguments)
    assert (site.work / "d/f").read_bytes() == expected


@pytest.mark.parametrize("text", ["{{ 2 }}\n", "\ufeff{% if 1 %}é{% endif %}", "é {# note #}"])
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_wide_template_is_refused(site, encoding, text):
    site.write("states/t", text.encode(encoding))
    comment = refusal(site, "file.managed", site.work / "f", source="salt://t", template="jinja")
    assert "save it as UTF-8" in comment


def test_hidden_changes_hide_the_lines_around_an_error_too(site):
    contents = "password=hunter2\n{{ nothing }}"
    arguments = {"contents": contents, "template": "jinja", "show_changes": False}
    assert "hunter2" not in refusal(site, "file.managed", site.work / "f", **arguments)


@pytest.mark.parametrize("function", ["cp.get_file", "cp.get_template"])
def test_a_fetched_file_keeps_its_other_names(site, function):
    site.write("states/new", BOM + b"new\n")
    plant(site, "f")
    os.link(site.work / "f", site.work / "twin")
    assert site.call(function, "salt://new", f"{site.work}/f") == f"{site.work}/f"
    assert (site.work / "twin").read_bytes() == BOM + b"new\n"


def test_cp_does_not_render_a_template_over_itself(site):
    template = site.write("states/t", "{{ 1 }}")
    assert "its own template" in site.run("cp.get_template", "salt://t", str(template)).value
    assert template.read_text() == "{{ 1 }}"


def test_a_binary_source_is_copied_and_not_rendered_by_functions_too(site):
    data = b"\0GITCRYPT\0\xad\xff{{ x"
    site.write("states/sealed", data)
    site.call("cp.get_template", "salt://sealed", str(site.work / "copy"))
    assert (site.work / "copy").read_bytes() == data
