import pytest
from support.converging import converge, refusal

from saltern.errors import SalternError

MAIN = """\
# see "man logrotate"
weekly
rotate 4
create 0640 root adm

include @WORK@/rotate.d
"""
APP = """\
/logs/a
"/logs/b c" {
\t# two weeks
\trotate = 2
\tprerotate
\t\trotate ${1} { }
\tendscript
\tpostrotate
\t\t# reload
\t\ttrue
\tendscript
}
/logs/ab
{
  rotate 1
}
"""


@pytest.fixture
def conf(site):
    site.write("work/rotate.d/app", APP)
    site.write("work/rotate.d/app.dpkg-old", "/logs/a {\nrotate 99\n}\n")
    site.write("work/rotate.d/folder/x", "{")
    return site.write("work/rotate.conf", MAIN)


def test_show_conf_follows_includes(site, conf):
    block = {"rotate": 2, "prerotate": ["rotate ${1} { }"], "postrotate": ["# reload", "true"]}
    assert site.call("logrotate.show_conf", str(conf)) == {
        "weekly": True,
        "rotate": 4,
        "create": "0640 root adm",
        "include": f"{site.work}/rotate.d",
        "include files": {"app": ["/logs/a", '"/logs/b c"', "/logs/ab"]},
        "/logs/a": block,
        '"/logs/b c"': block,
        "/logs/ab": {"rotate": 1},
    }


@pytest.mark.parametrize(
    ("arguments", "value"),
    [
        (["rotate"], 4),
        (["compress"], False),
        (["/logs/ab"], {"rotate": 1}),
        (["/logs/b c", "rotate"], 2),
        (["/logs/a", "compress"], False),
        (["/logs/none", "rotate"], False),
    ],
)
def test_get(site, conf, arguments, value):
    assert site.call("logrotate.get", *arguments, conf_file=str(conf)) == value


@pytest.mark.parametrize(
    ("key", "value", "setting", "old", "new"),
    [
        ("rotate", "9", None, "rotate 4\n", "rotate 9\n"),
        ("rotate", 0, None, "rotate 4\n", "rotate 0\n"),
        ("create", "0600", None, "create 0640 root adm", "create 0600"),
        ("weekly", False, None, "weekly\n", ""),
        ("compress", True, None, "# see", "compress\n# see"),
        ("daily", True, None, "weekly\n", "weekly\ndaily\n"),
        ("/logs/a", "rotate", 0, "rotate = 2", "rotate 0"),
        ("/logs/b c", "rotate", False, "\trotate = 2\n", ""),
        ("/logs/a", "compress", True, "endscript\n}", "endscript\n\tcompress\n}"),
        ("/logs/a", "postrotate", ["a", "b"], "\t\t# reload\n\t\ttrue\n", "\t    a\n\t    b\n"),
        ("/logs/a", "prerotate", False, "\tprerotate\n\t\trotate ${1} { }\n\tendscript\n", ""),
        ("/logs/ab", "rotate", True, "  rotate 1", "  rotate"),
        ("/logs/*.log", "size", "1M", "rotate.d\n", "rotate.d\n/logs/*.log {\n    size 1M\n}\n"),
    ],
)
def test_only_the_directive_changes(site, conf, key, value, setting, old, new):
    files = [conf, site.work / "rotate.d/app"]
    wanted = [file.read_text().replace(old, new) for file in files]
    converge(
        site, "logrotate.set", "it", key=key, value=value, setting=setting, conf_file=str(conf)
    )
    assert [file.read_text() for file in files] == wanted


def test_the_state_reports_old_and_new(site, conf):
    arguments = {"key": "/logs/a", "value": "rotate", "setting": "9", "conf_file": str(conf)}
    done = converge(site, "logrotate.set", "it", **arguments)
    assert done["changes"] == {"old": 2, "new": 9}
    assert done["comment"] == "Set block '/logs/a' command 'rotate' value: 9"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"/a { daily }", b"/a { daily\nrotate 1\n}"),
        (b"/a {}\n", b"/a {\n    rotate 1\n}\n"),
        (b"\xef\xbb\xbf/a {\r\n rotate 2\r\n }\r\n", b"\xef\xbb\xbf/a {\r\n rotate 1\r\n }\r\n"),
    ],
)
def test_other_layouts(site, before, after):
    file = site.write("work/rotate.conf", before)
    assert site.call("logrotate.set", "/a", "rotate", 1, str(file)) is True
    assert file.read_bytes() == after


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"key": "/logs/a", "value": "rotate"}, "is a block"),
        ({"key": "/logs/none", "value": "rotate"}, "needs a 'setting'"),
        ({"key": "rotate", "value": "x", "setting": 1}, "global directive"),
        ({"key": "app", "value": "rotate", "setting": 1}, "not the path of a log"),
        ({"key": "rotate", "value": "1\ninclude /x"}, "Unsupported char"),
        ({"key": "/logs/a", "value": "postrotate", "setting": "a\nendscript"}, "without endscript"),
    ],
)
def test_bad_arguments(site, conf, arguments, words):
    assert words in refusal(site, "logrotate.set", "it", conf_file=str(conf), **arguments)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("daily\n/a {\nrotate 1\n", "line 2: this block has no }"),
        ("/a {\npostrotate\n}\n", "line 2: postrotate has no endscript"),
        ("daily\n}\n", "line 2: unexpected '}'"),
        ("include @WORK@/rotate.conf\n", "includes itself"),
        ("include @WORK@/none\n", "File not found"),
    ],
)
def test_a_broken_file_is_refused(site, text, words):
    with pytest.raises(SalternError, match=words):
        site.call("logrotate.set", "rotate", 1, conf_file=str(site.write("work/rotate.conf", text)))
