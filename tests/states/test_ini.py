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
    ["[a]", "[b]", "a=1", "b = 2", "#a=3", "; c", "", "flag", "  c=4", "\tmore"]
)
values = st.text("xy=\n ", max_size=4)


@given(st.lists(lines, max_size=8), st.dictionaries(names, st.dictionaries(names, values)))
def test_an_update_needs_doing_only_once(old, wanted):
    ini = IniDocument("\n".join(old))
    ini.update(wanted)
    assert IniDocument(ini.dump()).update(wanted) == {}
