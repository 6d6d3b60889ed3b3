import pytest

from saltern.errors import SourceError
from saltern.render.renderer import state_renderer
from saltern.render.top import (
    ThisMinion,
    add_master_tops,
    assigned_labels,
    expand_sls,
    load_state_top,
    match_top,
)


def matches(site, top, labels=()):
    site.write("states/top.sls", top)
    ctx = site.context()
    ctx.shared(assigned_labels).update(labels)
    return match_top(load_state_top(ctx, ctx.shared(state_renderer)), ThisMinion(ctx))


def test_labels_match_and_grains_do_not_pass_for_them(site):
    site.configure(grains={"role": "db"})
    top = "base: {'role:web': [match: label, web], 'A@role:db': [db], 'A@role:w*': one}"
    assert matches(site, top, {"role": "web"}) == {"base": ["web", "one"]}


def test_pillar_is_left_alone_unless_a_target_needs_it(site):
    site.write("pillar/top.sls", "base: {'*': [missing]}")
    assert matches(site, "base: {'db* and I@a:b': [no_], '*': [all]}") == {"base": ["all"]}


def test_ignore_missing_drops_what_is_not_there(site):
    site.write("states/here/init.sls", "")
    top = "base: {'*': [ignore_missing: true, here, gone, 'g*', 'h*'], 'web*': [gone]}"
    assert matches(site, top) == {"base": ["here", "h*", "gone"]}


def test_a_subfilter_narrows_its_target(site):
    inner = "[subfilter: {'*.test': [a], 'db*': [b]}]"
    assert matches(site, f"base: {{'web*': {inner}, 'db*': {inner}}}") == {"base": ["a"]}


def test_a_malformed_target_is_logged_and_matches_nothing(site, caplog):
    assert matches(site, "base: {'not (a or b)': [x]}") == {}
    assert "top.sls: 'not (a or b)'" in caplog.text


@pytest.mark.parametrize("top", ["[a]", "base: [a]", "base: {'*': [[a]]}", "include: a"])
def test_a_top_file_of_the_wrong_shape_is_named(site, top):
    with pytest.raises(SourceError, match=r"^top\.sls: "):
        matches(site, top)


def test_globs_expand_to_sorted_names(site):
    for path in ("app/init", "app/b/init", "app/a", "app/b/c", "apple"):
        site.write(f"states/{path}.sls", "")
    files = site.context().files
    assert expand_sls(files, "app.*", "base") == ["app.a", "app.b", "app.b.c"]
    assert expand_sls(files, "a*.c", "base") == ["app.b.c"]
    assert expand_sls(files, "plain", "base") == ["plain"]


def test_master_tops_go_last_or_first():
    own, extra = {"base": ["a", "b"]}, {"base": ["c", "a"], "dev": ["d"]}
    assert add_master_tops(own, extra) == {"base": ["a", "b", "c"], "dev": ["d"]}
    assert add_master_tops(own, extra, extra_first=True)["base"] == ["c", "a", "b"]
