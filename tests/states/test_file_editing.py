import os
import resource
import signal
import stat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from saltern.modules.file.edits.additions import append_lines, missing_lines
from saltern.modules.file.edits.blocks import Placement, block_body, replace_block
from saltern.modules.file.edits.keyvalues import KeyValueEdit, KeyValueRules
from saltern.modules.file.edits.lines import LineEdit, edit_line

BEFORE = "a=1\n#b=2\n"
EDITS = {
    "replace": ({"pattern": "^a=.*$", "repl": "a=9"}, "a=9\n#b=2\n"),
    "line": ({"mode": "ensure", "content": "c", "after": "a=1"}, "a=1\nc\n#b=2\n"),
    "keyvalue": ({"key": "b", "value": 3, "uncomment": "#"}, "a=1\nb=3\n"),
    "blockreplace": (
        {"marker_start": "<", "marker_end": ">", "content": "c", "prepend_if_not_found": True},
        f"<\nc\n>\n{BEFORE}",
    ),
    "append": ({"text": "c"}, f"{BEFORE}c\n"),
    "prepend": ({"text": "c", "header": True}, f"c\n{BEFORE}"),
    "comment": ({"regex": "^a=1$"}, "#a=1\n#b=2\n"),
    "uncomment": ({"regex": "^b=2$"}, "a=1\nb=2\n"),
}
FORMS = {
    "plain": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
}
each_edit = pytest.mark.parametrize("function", EDITS)


@each_edit
@pytest.mark.parametrize("form", FORMS)
def test_an_edit_is_predicted_made_once_and_keeps_the_files_form(site, function, form):
    (arguments, after), encode = EDITS[function], FORMS[form]
    file = site.write("work/f", encode(BEFORE))
    assert site.state(f"file.{function}", file, test=True, **arguments)["result"] is None
    assert os.listdir(site.work) == ["f"]
    assert file.read_bytes() == encode(BEFORE)
    assert site.state(f"file.{function}", file, **arguments)["changes"]["diff"]
    assert file.read_bytes() == encode(after)
    again = site.state(f"file.{function}", file, test=True, **arguments)
    assert (again["result"], again["changes"]) == (True, {})


@each_edit
def test_links_modes_and_foreign_bytes_survive(site, function):
    target = site.write("work/target", BEFORE.encode() + b"caf\xe9\n")
    target.chmod(0o600)
    (link := site.work / "link").symlink_to("target")
    result = site.state(f"file.{function}", link, **EDITS[function][0])
    assert result["changes"]["diff"].encode()
    assert link.is_symlink()
    assert b"caf\xe9\n" in target.read_bytes()
    assert {stat.S_IMODE(path.stat().st_mode) for path in site.work.iterdir()} == {0o600}


@each_edit
def test_a_failed_write_leaves_the_old_file(site, function):
    file = site.write("work/f", old := BEFORE + "padding\n" * 20_000)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        result = site.state(f"file.{function}", file, **EDITS[function][0])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert (result["result"], result["changes"]) == (False, {})
    assert (os.listdir(site.work), file.read_text()) == (["f"], old)


@each_edit
def test_only_text_files_are_edited(site, function):
    os.mkfifo(fifo := site.work / "fifo")
    binary = site.write("work/binary", BEFORE.encode() + b"\0")
    for path, words in [(fifo, "not a regular"), (binary, "binary file"), ("f", "not an absolute")]:
        result = site.state(f"file.{function}", path, **EDITS[function][0])
        assert result["result"] is False
        assert words in result["comment"]


@pytest.mark.parametrize(
    ("function", "arguments", "words"),
    [
        ("replace", {"pattern": "(", "repl": ""}, "Invalid regular expression '('"),
        ("replace", {"pattern": "a", "repl": r"\1"}, "Invalid 'repl'"),
        ("replace", {"pattern": "a", "repl": "", "flags": ["LOUD"]}, "LOUD"),
        ("replace", {"pattern": "a", "repl": "", "encoding": "klingon"}, "klingon"),
        ("replace", {"pattern": "a", "repl": "é", "encoding": "ascii"}, "as ascii"),
        ("line", {"content": "x"}, "Mode was not defined"),
        ("line", {"content": "x", "mode": "insert", "location": "middle"}, "middle"),
        ("line", {"content": "x", "mode": "ensure", "after": "nothing"}, "Unable to ensure"),
        ("blockreplace", {"marker_end": "END", "content": "THE END"}, "own markers"),
        ("keyvalue", {"key": "a"}, "not supplied"),
        ("append", {}, "No text"),
        ("append", {"source": "salt://nothing"}, "salt://nothing"),
        ("comment", {"regex": "["}, "Invalid regular expression '['"),
    ],
)
def test_bad_arguments_fail_by_name_and_change_nothing(site, function, arguments, words):
    file = site.write("work/f", BEFORE)
    result = site.state(f"file.{function}", file, **arguments)
    assert result["result"] is False
    assert words in result["comment"]
    assert (os.listdir(site.work), file.read_text()) == (["f"], BEFORE)


def test_line_creates_a_file_with_its_mode_and_keeps_that_mode(site):
    file = site.work / "f"
    arguments = {"mode": "insert", "location": "end", "content": "x", "create": True}
    assert site.state("file.line", file, file_mode=600, test=True, **arguments)["result"] is None
    assert not file.exists()
    site.state("file.line", file, file_mode=600, **arguments)
    assert (file.read_text(), stat.S_IMODE(file.stat().st_mode)) == ("x\n", 0o600)
    result = site.state("file.line", file, mode="delete", match="y", file_mode=640)
    assert (result["changes"], stat.S_IMODE(file.stat().st_mode)) == ({"mode": "0640"}, 0o640)


def test_a_comment_character_is_not_a_pattern(site):
    file = site.write("work/f", "Debug\n")
    site.state("file.comment", file, regex="(?i)^debug", char="*")
    assert file.read_text() == "*Debug\n"


def test_comments_in_a_file_with_mixed_line_endings(site):
    file = site.write("work/f", b"#a\r\nb\r\nc\n")
    assert site.state("file.uncomment", file, regex="^a$")["result"] is True
    assert site.state("file.comment", file, regex="^b$")["result"] is True
    assert file.read_bytes() == b"a\r\n#b\r\nc\n"


def test_each_block_takes_its_own_accumulators(site):
    file = site.write("work/f", "<1\n1>\n<2\n2>\n")
    site.apply(
        """\
        {% for n in (1, 2) %}
        block-{{ n }}:
          file.blockreplace: [name: @WORK@/f, marker_start: '<{{ n }}', marker_end: '{{ n }}>']
        feed-{{ n }}:
          file.accumulated:
            - filename: @WORK@/f
            - text: text {{ n }}
            - require_in: [file: block-{{ n }}]
        {% endfor %}
        """
    )
    assert file.read_text() == "<1\ntext 1\n1>\n<2\ntext 2\n2>\n"


@pytest.mark.parametrize(
    ("requisite", "is_fed"),
    [("block", True), ("file: bl*", True), ("file: @WORK@/f", True), ("other", False)],
)
def test_an_accumulator_must_name_a_file_state(site, requisite, is_fed):
    file = site.write("work/f", "<\n>\n")
    results = site.apply(
        f"""\
        block:
          file.blockreplace: [name: @WORK@/f, marker_start: '<', marker_end: '>', content: a]
        other: test.nop
        feed:
          file.accumulated: [filename: @WORK@/f, text: b, require_in: [{requisite}]]
        """
    )
    assert results["feed"]["result"] is is_fed
    assert file.read_text() == ("<\na\nb\n>\n" if is_fed else "<\na\n>\n")


@pytest.mark.system
def test_a_patch_that_half_applies_changes_nothing_but_the_reject_file(site):
    site.write("states/p", "--- a\n+++ a\n@@ -1 +1 @@\n-1\n+2\n--- b\n+++ b\n@@ -1 +1 @@\n-x\n+y\n")
    files, rejects = [site.write(f"work/{name}", "1\n") for name in "ab"], site.root / "rejects"
    arguments = {"source": "salt://p", "reject_file": str(rejects)}
    assert site.state("file.patch", site.work, test=True, **arguments)["result"] is False
    assert not rejects.exists()
    comment = site.state("file.patch", site.work, **arguments)["comment"]
    assert "not apply cleanly" in comment and str(rejects) in comment
    assert "+y" in rejects.read_text()
    assert sorted(site.work.iterdir()) == files
    assert {file.read_text() for file in files} == {"1\n"}


@pytest.mark.system
def test_the_owner_of_a_file_and_of_its_backup_is_kept(site):
    os.chown(file := site.write("work/f", BEFORE), 12, 34)
    site.state("file.replace", file, **EDITS["replace"][0])
    assert [(p.stat().st_uid, p.stat().st_gid) for p in site.work.iterdir()] == [(12, 34)] * 2


texts = st.text("ab=# \t\n", max_size=20)


@given(texts, st.lists(texts, max_size=3), st.booleans())
def test_appended_text_is_then_found(text, chunks, ignore_whitespace):
    edited = append_lines(text, missing_lines(text, chunks, ignore_whitespace))
    assert edited.startswith(text)
    assert missing_lines(edited, chunks, ignore_whitespace) == []


@given(texts, texts, st.sampled_from([None, True, False]))
def test_a_block_settles_at_once_and_spares_the_rest(text, content, append_newline):
    block = ("<", ">", block_body(content, append_newline), Placement(append_if_not_found=True))
    edited = replace_block(text, *block)
    assert edited.startswith(text)
    assert replace_block(edited, *block) == edited


@given(texts, texts, st.sampled_from(["before", "after"]), st.sampled_from(["ensure", "insert"]))
def test_a_line_beside_an_anchor_is_added_once(head, tail, side, mode):
    edit = LineEdit(content="new", mode=mode, **{side: "anchor"})
    edited = edit_line(f"{head}anchor{tail}", edit)
    assert edited.count("new") == 1
    assert edit_line(edited, edit) == edited


@given(texts, st.sampled_from([None, "#"]))
def test_a_key_ends_up_set_exactly_once(text, uncomment):
    rules = KeyValueRules(append_if_not_found=True, uncomment=uncomment)
    edited = KeyValueEdit(text, {"a": "1"}, rules).text
    assert [line for line in edited.split("\n") if line.startswith("a=")] == ["a=1"]


def test_a_comment_mark_may_have_a_note_above_it(site):
    file = site.write("work/config", "a\nRoot yes\n")
    for _ in range(2):
        assert site.state("file.comment", file, regex="^Root", char="# Too risky\n# ")["result"]
    assert file.read_text() == "a\n# Too risky\n# Root yes\n"


def test_options_for_reading_are_pointless_without_a_merge(site):
    arguments = {
        "dataset": {"a": 1},
        "serializer": "json",
        "deserializer_opts": [{"strict": False}],
    }
    assert (
        "merge_if_exists"
        in site.state("file.serialize", site.work / "a", **arguments)["warnings"][0]
    )


def test_defaults_for_an_ini_merge_add_no_section(site):
    file = site.write("work/a.ini", "[a]\nb = 1\n")
    merging = {"serializer": "configparser", "merge_if_exists": True, "dataset": {"a": {"c": 2}}}
    site.state("file.serialize", file, deserializer_opts=[{"defaults": {"x": "0"}}], **merging)
    assert file.read_text().strip() == "[a]\nb = 1\nc = 2"
