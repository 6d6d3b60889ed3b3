import pytest
from hypothesis import given
from hypothesis import strategies as st

from saltern.modules.ini.document import IniDocument


def test_comments_and_repeated_options_survive(site):
    text = "[php]\n# size = 1\nsize = 2\nextension = a\nextension = b\n"
    file = site.write("work/a.ini", text)
    site.state("ini.options_present", file, sections={"php": {"size": 3}})
    assert file.read_text() == text.replace("size = 2", "size = 3")


def test_indented_options_after_a_comment_are_found(site):
    file = site.write("work/a.ini", b"[global]\n# note\n   workgroup = HOME\n   log = 1\n")
    assert site.call("ini.get_section", str(file), "global") == {"workgroup": "HOME", "log": "1"}


def test_a_file_that_is_right_keeps_its_layout(site):
    file = site.write("work/a.ini", "[a]\nx=1\n\n\n")
    assert site.state("ini.options_present", file, sections={"a": {"x": 1}})["changes"] == {}
    assert site.state("ini.options_absent", file, sections={"a": ["y"]})["changes"] == {}
    assert file.read_text() == "[a]\nx=1\n\n\n"


def test_line_endings_and_foreign_bytes_are_kept(site):
    file = site.write("work/a.ini", b"; caf\xe9\r\nx = 1\r\n")
    site.state("ini.options_present", file, sections={"x": 2})
    assert file.read_bytes() == b"; caf\xe9\r\nx = 2\r\n"


def test_sections_present(site):
    file = site.write("work/a.ini", "[a]\nx = 1\n")
    dry = site.state("ini.sections_present", file, sections=["a", "b"], test=True)
    assert (dry["result"], dry["comment"]) == (None, "Created new section b.\n")
    real = site.state("ini.sections_present", file, sections=["a", "b"])
    assert real["changes"] == {"b": {"before": None, "after": {}}}
    assert file.read_text() == "[a]\nx = 1\n\n[b]\n"


def test_removing_from_a_missing_file_does_not_create_it(site):
    assert site.state("ini.options_absent", site.work / "a", sections={"a": ["x"]})["result"]
    assert not (site.work / "a").exists()


@pytest.mark.parametrize("sections", [["a"], {"a": {"b": {"c": 1}}}, {"a\n[b": {}}])
def test_malformed_sections_fail_and_write_nothing(site, sections):
    assert site.state("ini.options_present", site.work / "a", sections=sections)["result"] is False
    assert not (site.work / "a").exists()


names = st.sampled_from("abc")
lines = st.sampled_from(
    ["[a]", "[b]", "a=1", "b = 2", "#a=3", "; c", "", "flag", "  c=4", "\tmore", "b=", " [c]"]
)
values = st.text("xy=#\\\n ", max_size=4)


@given(st.lists(lines, max_size=8), st.dictionaries(names, st.dictionaries(names, values)))
def test_an_update_needs_doing_only_once(old, wanted):
    ini = IniDocument("\n".join(old))
    ini.update(wanted)
    assert IniDocument(ini.dump()).update(wanted) == {}


@pytest.mark.parametrize(
    "header", ["[b] ; standby", "[b]# see [a]", "[ b ]", "[b]\t", "  [b]", "[b] // standby"]
)
def test_every_function_sees_a_header_with_more_on_its_line(site, header):
    path = str(file := site.write("work/a.ini", f"[a]\nport = 1\n{header}\nport = 2\n".encode()))
    second = f"{header.strip()}\nport = 2\n"
    assert site.call("ini.get_ini", path) == {"a": {"port": "1"}, "b": {"port": "2"}}
    assert site.call("ini.get_option", path, "b", "port") == "2"
    assert site.state("ini.sections_present", file, sections=["b"])["changes"] == {}
    changes = site.call("ini.set_option", path, {"a": {"port": 5}})
    assert changes == {"a": {"port": {"before": "1", "after": "5"}}}
    assert file.read_text() == f"[a]\nport = 5\n\n{second}"
    assert site.call("ini.remove_option", path, "a", "port") == "5"
    assert site.call("ini.remove_section", path, "a") == {}
    assert file.read_text() == second


PEERS = "[Interface]\nMTU = 1\n\n[Peer]\nKey = a\nTime = 1\n\n[Peer]\nKey = b\nTime = 1\nOnly = 1\n"


@pytest.mark.parametrize(
    ("function", "sections", "after"),
    [
        ("options_present", {"Interface": {"MTU": 2}}, PEERS.replace("MTU = 1", "MTU = 2")),
        ("options_present", {"Peer": {"Only": 2}}, PEERS.replace("Only = 1", "Only = 2")),
        ("options_present", {"Peer": {"Time": 2}}, PEERS.replace("Time = 1", "Time = 2")),
        ("options_present", {"Peer": {"New": 1}}, f"{PEERS}New = 1\n"),
        ("options_absent", {"Peer": ["Time"]}, PEERS.replace("Time = 1\n", "")),
        ("sections_present", ["New"], f"{PEERS}\n[New]\n"),
        ("sections_absent", ["Interface"], PEERS.partition("\n\n")[2]),
        ("sections_absent", ["Peer"], "[Interface]\nMTU = 1\n"),
    ],
)
def test_repeated_sections_stay_apart(site, function, sections, after):
    file = site.write("work/a.ini", PEERS)
    assert site.state(f"ini.{function}", file, sections=sections)["changes"]
    assert file.read_text() == after
    assert site.state(f"ini.{function}", file, sections=sections)["changes"] == {}


def test_an_option_that_tells_repeated_sections_apart_is_not_set(site):
    file = site.write("work/a.ini", PEERS)
    result = site.state("ini.options_present", file, sections={"Peer": {"Key": "c"}})
    assert (result["result"], file.read_text()) == (False, PEERS)
    assert "'Peer' is there 2 times" in result["comment"]


@pytest.mark.parametrize(
    "option",
    [
        "long = a\n  b=1\n",
        "long = \n  # why\n  b>=1\n\n  c\n",
        "long = a\n\n  b\n",
        "long = [\n  [1, 2],\n  [3]\n  ]\n",
        "long = a \\\nb\n",
    ],
)
def test_further_lines_go_with_their_option(site, option):
    file = site.write("work/a.ini", f"[s]\nx = 1\n{option}y = 1\n".encode())
    assert list(site.call("ini.get_section", str(file), "s")) == ["x", "long", "y"]
    site.call("ini.set_option", str(file), {"s": {"y": 2}})
    assert file.read_text() == f"[s]\nx = 1\n{option}y = 2\n"
    site.call("ini.remove_option", str(file), "s", "long")
    assert file.read_text() == "[s]\nx = 1\ny = 2\n"


def test_a_line_after_a_backslash_keeps_its_spacing(site):
    file = site.write("work/a.ini", "run = a \\\n--b=1\n")
    site.call("ini.set_option", str(file), {"x": 1})
    assert file.read_text() == "run = a \\\n--b=1\nx = 1\n"


@pytest.mark.parametrize("options", [{"a=b": 1}, {"#a": 1}, {"": 1}, {"a": "1\n[other]"}])
def test_an_option_that_could_not_be_read_back_is_refused(site, options):
    result = site.state("ini.options_present", site.work / "a", sections={"s": options})
    assert "cannot be written" in result["comment"]


def test_space_after_a_value_is_not_part_of_it(site):
    assert site.call("ini.get_ini", str(site.write("work/a.ini", b"a = 1 \t\n"))) == {"a": "1"}
