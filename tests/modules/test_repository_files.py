import pytest
from msgspec.structs import replace

from saltern.modules.pkg.apt.sources import Deb822File, OneLineFile, parse_line

STANZAS = """\
# The main archive
Types: deb deb-src
URIs: http://mirror.example.test/debian
Suites: stable
# updates too
  stable-updates
Components: main
Signed-By: /usr/share/keyrings/debian.gpg

Types: deb
URIs: http://other.example.test/
Suites: ./
"""


@pytest.mark.parametrize(
    "line",
    [
        "deb http://example.test/debian stable main contrib",
        "# deb-src [arch=amd64,i386 signed-by=/k.gpg] https://example.test/ ./ # why",
        "deb cdrom:[Debian 12 DVD]/ stable main",
    ],
)
def test_a_line_survives_parsing(line):
    assert parse_line(line).line() == line


def test_one_line_files_keep_other_lines():
    file = OneLineFile("# deb is a word\r\ndeb  http://a.test/ stable main\n\nnonsense")
    (source,) = file.sources()
    file.swap(source, replace(source, disabled=True))
    file.add(parse_line("deb http://b.test/ ./"))
    assert file.text() == (
        "# deb is a word\r\n# deb http://a.test/ stable main\n\nnonsense\ndeb http://b.test/ ./\n"
    )


@pytest.mark.parametrize("index", range(5))
def test_changing_one_combination_of_a_stanza_leaves_the_others(index):
    file = Deb822File(STANZAS)
    sources = file.sources()
    old, sources[index] = sources[index], replace(sources[index], disabled=True)
    file.swap(old, sources[index])
    lines = sorted(source.line() for source in Deb822File(file.text()).sources())
    assert lines == sorted(source.line() for source in sources)
    assert file.text().count("# The main archive") == 1


@pytest.fixture
def repo(site):
    site.configure(providers={"pkg": "yumpkg"})
    return lambda function, name, **more: site.state(function, name, basedir=str(site.work), **more)


def test_a_repo_file_is_made_and_removed(site, repo):
    settings = {"humanname": "Extra", "baseurl": "https://example.test/$basearch", "gpgcheck": True}
    assert repo("pkgrepo.managed", "extra", test=True, **settings)["result"] is None
    assert repo("pkgrepo.managed", "extra", **settings)["changes"] == {"repo": "extra"}
    assert (site.work / "extra.repo").read_text() == (
        "[extra]\nbaseurl=https://example.test/$basearch\ngpgcheck=1\nname=Extra\nenabled=1\n\n"
    )
    assert repo("pkgrepo.managed", "extra", **settings)["changes"] == {}
    assert repo("pkgrepo.absent", "extra")["changes"] == {"repo": "extra"}
    assert not list(site.work.iterdir())


def test_editing_a_repo_keeps_the_rest_of_its_file(site, repo):
    rest = "# About two\n[two]\nname = Two\nbaseurl=file:///2\n"
    file = site.write(
        "work/a.repo", f"# Top\n[one]\nname = One\nmirrorlist=x\ngpgcheck=yes\n\n{rest}"
    )
    result = repo("pkgrepo.managed", "one", baseurl="a\n[evil]", gpgcheck=True, password="hunter2")
    assert result["changes"].keys() == {"baseurl", "mirrorlist", "password"}
    assert "hunter2" not in str(result)
    assert file.read_text() == (
        f"# Top\n[one]\nname = One\ngpgcheck=yes\nbaseurl=a\n [evil]\npassword=hunter2\n\n{rest}"
    )
    repo("pkgrepo.absent", "one")
    assert file.read_text() == f"# Top\n{rest}"


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("../up", {"baseurl": "x"}, "cannot be the ID"),
        ("new", {}, "needs one of baseurl"),
        ("new", {"baseurl": "x", "metalink": "y"}, "only one of"),
        ("new", {"baseurl": "x", "enabled": True, "disabled": True}, "Only one of"),
    ],
)
def test_bad_repos_write_nothing(site, repo, name, settings, cause):
    assert cause in repo("pkgrepo.managed", name, **settings)["comment"]
    assert not list(site.work.iterdir())


def test_parallel_edits_of_one_file_all_arrive(site, repo):
    names = [f"r{number}" for number in range(6)]
    file = site.write("work/a.repo", "".join(f"[{name}]\nbaseurl=old\n" for name in names))
    (site.root / "link").hardlink_to(file)
    state = "{pkgrepo.managed: [baseurl: new, basedir: '@WORK@', parallel: True]}"
    results = site.apply("".join(f"{name}: {state}\n" for name in names))
    assert [result["changes"]["baseurl"]["new"] for result in results.values()] == ["new"] * 6
    assert (site.root / "link").read_text().count("baseurl=new") == 6


def test_a_byte_order_mark_and_windows_line_ends_are_kept(site, repo):
    file = site.write("work/a.repo", b"\xef\xbb\xbf[one]\r\nname=One\r\nbaseurl=old\r\n")
    changes = repo("pkgrepo.managed", "one", baseurl="new")["changes"]
    assert changes == {"baseurl": {"old": "old", "new": "new"}}
    assert file.read_bytes() == b"\xef\xbb\xbf[one]\r\nname=One\r\nbaseurl=new\r\n"
