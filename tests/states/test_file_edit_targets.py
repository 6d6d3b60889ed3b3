"""Each edit changes the text that it names and no other, and a second run changes nothing."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from saltern.errors import SalternError
from saltern.modules.file.edits.blocks import Placement, replace_block
from saltern.modules.file.edits.comments import Commenter


@pytest.fixture(params=["state", "function"])
def edit(request, site):
    """Edit a file twice, and return its text, or else the error."""

    def run(function, file, arguments):
        if request.param == "state":
            result = site.state(f"file.{function}", file, **arguments)
            if not result["result"]:
                raise SalternError(result["comment"])
            return result["changes"]
        return site.call(f"file.{function}", str(file), **arguments)

    def twice(function, text, **arguments):
        file = site.write("work/f", text.encode())
        try:
            changes = run(function, file, arguments)
        except SalternError as error:
            assert file.read_text() == text
            return f"refused: {error}"
        after = file.read_text()
        assert bool(changes) == (after != text)
        assert not run(function, file, arguments)
        assert file.read_text() == after
        return after

    return twice


SIMILAR_MARKERS = [
    ("# begin webmail", "# end webmail"),
    ("# begin web2", "# end web2"),
    ("# begin web-mail", "# end web-mail"),
    ("# begin web_mail", "# end web_mail"),
    ("# begin web.example.com", "# end web.example.com"),
    ("# begin web mail", "# end web mail"),
    ("# begin webmail", "# end web"),
    ("# begin we", "# end we"),
]


def block(start, end, **more):
    return {"marker_start": start, "marker_end": end, "append_newline": True, **more}


@pytest.mark.parametrize(
    ("own", "other"),
    [
        *((("# begin web", "# end web"), other) for other in SIMILAR_MARKERS),
        (("web begin", "web end"), ("oldweb begin", "oldweb end")),
        (("web begin", "web end"), ("old-web begin", "old-web end")),
        (("web begin", "web end"), ("old web begin", "old web end")),
        (("web <", "web >"), ("myweb <1", "myweb >1")),
        (("# web", "# web end"), ("# webmail", "# webmail end")),
        (("# web begin", "# web"), ("# webmail begin", "# webmail")),
        (("# web", "# web"), ("# webmail", "# webmail")),
    ],
    ids=lambda markers: "...".join(markers),
)
def test_a_block_spares_one_with_similar_markers(edit, own, other):
    theirs = f"{other[0]}\ntheirs\n{other[1]}\n"
    old, new = (f"{own[0]}\n{word}\n{own[1]}\n" for word in ("stale", "fresh"))
    arguments = block(*own, content="fresh")
    assert edit("blockreplace", theirs, append_if_not_found=True, **arguments) == theirs + new
    assert edit("blockreplace", theirs, prepend_if_not_found=True, **arguments) == new + theirs
    assert edit("blockreplace", theirs + old, **arguments) == theirs + new
    assert edit("blockreplace", old + theirs, **arguments) == new + theirs


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "  # begin web (do not edit)\nx\n# end web\n",
            "  # begin web (do not edit)\ny\n# end web\n",
        ),
        ("# begin web by ops\nx\n# end web\n", "# begin web by ops\ny\n# end web\n"),
        ("/* # begin web */\nx\n# end web */\n", "/* # begin web */\ny\n# end web */\n"),
        ("# begin web\nx# end web\n", "# begin web\ny\n# end web\n"),
        ("# begin web\n# end webmail\nx\n# end web\n", "# begin web\ny\n# end web\n"),
        ("# begin web\n# begin web 2\n# end web 2\n# end web\n", "# begin web\ny\n# end web\n"),
        ("# begin web\n# end web\nz\n" * 2, "# begin web\ny\n# end web\nz\n" * 2),
    ],
)
def test_markers_may_share_their_lines(edit, before, after):
    arguments = block("# begin web", "# end web", content="y", append_if_not_found=True)
    assert edit("blockreplace", before, **arguments) == after


@pytest.mark.parametrize(
    ("text", "end", "words"),
    [
        ("# begin webmail\nx\n# end webmail\n", "# end web", "not found"),
        ("# begin web\nx\n# begin webmail\n# end webmail\n", "# end web", "closes line 1"),
        ("# begin web\nx\n# begin web\n# end web\n", "# end web", "closes line 1"),
        ("# begin web a\n# end\n# begin web b\n# end\n", "# end", "line 3 starts this block"),
        ("", "# end\nweb", "one line"),
    ],
)
def test_a_block_that_is_unclear_is_refused(edit, text, end, words):
    assert words in edit("blockreplace", text, **block("# begin web", end))


def test_a_shared_end_marker_does_not_hand_over_another_block(edit):
    arguments = block("# begin web", "# end", append_if_not_found=True)
    assert "Cannot tell" in edit("blockreplace", "# begin web mail\nx\n# end\n", **arguments)


@given(st.lists(st.sampled_from(["a", "aa", "a-a", "a a", "ab", "ba", "a.b"]), unique=True))
def test_blocks_with_any_names_stay_apart(names):
    text, where = "", Placement(append_if_not_found=True)
    for body in ("1\n", "2\n"):
        for name in names:
            text = replace_block(text, f"<{name}", f">{name}", body, where)
    assert text == "".join(f"<{name}\n2\n>{name}\n" for name in names)


@pytest.mark.parametrize("mark", ["#", "# ", "//", "dnl ", "REM ", "*", "(*", "\\", "--", "."])
@pytest.mark.parametrize("line", ["define", "ldap", "REMOTE", "/path", "-flag"])
def test_a_mark_is_plain_text_and_comes_off_whole(edit, mark, line):
    live, commented = f"{line}\nx{line}\n", f"{mark}{line}\nx{line}\n"
    assert edit("comment", live, regex=f"^{line}$", char=mark) == commented
    assert edit("uncomment", commented, regex=f"^{line}$", char=mark) == live


@pytest.mark.parametrize(
    ("function", "regex", "before", "after"),
    [
        ("uncomment", "gzip", "\t# gzip\n  #gzip\n#gzip\n", "\t gzip\n  gzip\ngzip\n"),
        ("uncomment", "^gzip", "\t#gzip\n", "\tgzip\n"),
        ("uncomment", "^port", "#port\n  #port\n", "port\n  #port\n"),
        ("uncomment", r"^\s+port", "#  port\n", "  port\n"),
        ("uncomment", "^a|^b", "#a\n#b\n#c\n", "a\nb\n#c\n"),
        ("uncomment", "a", "b # a\n#a # note\n", "b # a\na # note\n"),
        ("uncomment", ".*a", "## a\n# # a\n", " a\n  a\n"),
        ("uncomment", "#include", "##include\n", "#include\n"),
        ("comment", "gzip", "\tgzip\ngzip\n", "#\tgzip\n#gzip\n"),
        ("comment", "^port", "port\n  port\n", "#port\n  port\n"),
        ("comment", ".*swap", "#a swap\n  # b swap\nc swap\n", "#a swap\n  # b swap\n#c swap\n"),
        ("comment", "^#?a", "#a\na\n", "#a\n#a\n"),
        ("comment", "^#include", "#include\n", "##include\n"),
    ],
)
def test_comments_on_indented_and_commented_lines(edit, function, regex, before, after):
    assert edit(function, before, regex=regex) == after


@given(
    st.text("a#/ \t\n", max_size=12),
    st.sampled_from(["a", "^a", ".*a", r"\s*a$", "#?a", "^ a"]),
    st.sampled_from(["#", "//", "# "]),
)
def test_commenting_and_uncommenting_settle(text, regex, mark):
    commenter = Commenter(regex, mark)
    for change in (commenter.comment, commenter.uncomment):
        assert change(change(text)) == change(text)


@pytest.mark.parametrize("side", ["append", "prepend"])
@pytest.mark.parametrize(
    ("arguments", "added"),
    [
        ({"repl": r"limit\t5"}, "limit\t5"),
        ({"repl": r"# note\nlimit 5", "pattern": r"^# note\nlimit.*"}, "# note\nlimit 5"),
        ({"repl": r"limit C:\\new"}, r"limit C:\new"),
        ({"repl": r"limit C:\new", "backslash_literal": True}, r"limit C:\new"),
        ({"repl": r"max\t5"}, "max\t5"),
        ({"repl": r"\1limit 5", "pattern": r"^( *)limit.*"}, "limit 5"),
        ({"repl": r"\g<in>limit 5", "pattern": r"^(?P<in> *)limit.*"}, "limit 5"),
        ({"repl": r"\1 5", "pattern": "^(limit).*", "not_found_content": "limit 5"}, "limit 5"),
        ({"repl": r"limit\t5", "not_found_content": r"limit\t5"}, "limit\t5"),
        ({"repl": "limit 5", "not_found_content": "limit 1"}, "limit 5"),
        ({"repl": "limit 5", "not_found_content": r"# C:\new"}, r"# C:\new"),
    ],
)
def test_an_added_replacement_is_right_in_the_first_run(edit, side, arguments, added):
    arguments = {"pattern": "^limit.*", f"{side}_if_not_found": True} | arguments
    wanted = f"other\n{added}\n" if side == "append" else f"{added}\nother\n"
    assert edit("replace", "other\n", **arguments) == wanted


@pytest.mark.parametrize("repl", [r"\1=5", r"\g<0> 5", r"\1"])
def test_a_group_that_matched_nothing_is_not_added(edit, repl):
    arguments = {"pattern": "^(limit)=.*", "repl": repl, "append_if_not_found": True}
    assert "'not_found_content'" in edit("replace", "other\n", **arguments)


def test_a_replaced_line_is_not_added_again(edit):
    arguments = {"pattern": "^#a$", "repl": "a", "not_found_content": "a # new"}
    assert edit("replace", "#a\n", append_if_not_found=True, **arguments) == "a\n"


@pytest.mark.parametrize(
    ("arguments", "before", "after"),
    [
        ({"mode": "delete", "match": "^t"}, "t 1\ns\nt 2\nt 1", "s\n"),
        ({"mode": "delete", "content": "t ("}, "t (1)\ns\nt (2)\n", "s\n"),
        ({"mode": "replace", "match": "t", "content": "x"}, "t 1\ns\n t 2\n", "x\ns\n x\n"),
        ({"mode": "replace", "match": "t", "content": "t 3"}, "t 1\nt 2\n", "t 3\nt 2\n"),
        ({"mode": "replace", "match": "t", "content": "x\ny"}, "t 1\nt 2\n", "x\ny\nx\ny\n"),
        ({"mode": "replace", "match": "t", "content": "x\nt"}, "t 1\n", "x\nt\n"),
        ({"mode": "ensure", "after": "^t", "content": "t 2"}, "t 1\ns\n", "t 1\nt 2\ns\n"),
        ({"mode": "ensure", "before": "t", "content": "t 0"}, "s\nt 1\n", "s\nt 0\nt 1\n"),
        ({"mode": "insert", "after": "t", "content": "t 2"}, " t 1\n", " t 1\n t 2\n"),
        ({"mode": "insert", "before": "t", "content": "x\nt 0"}, "t 1\n", "x\nt 0\nt 1\n"),
        ({"mode": "ensure", "after": "a", "content": "x\ny"}, "a\n", "a\nx\ny\n"),
        ({"mode": "ensure", "after": "a", "before": "b", "content": "ab"}, "a\nb\n", "a\nab\nb\n"),
        ({"mode": "insert", "after": "a", "before": "b", "content": "x"}, "a\nb\n", "a\nx\nb\n"),
    ],
)
def test_line_deals_with_several_matches_in_one_run(edit, arguments, before, after):
    assert edit("line", before, **arguments) == after


@pytest.mark.parametrize("mode", ["ensure", "insert"])
@pytest.mark.parametrize("side", ["before", "after"])
def test_an_anchor_must_be_one_line(edit, mode, side):
    assert "more than expected" in edit("line", "t 1\nt 2\n", mode=mode, content="x", **{side: "t"})
