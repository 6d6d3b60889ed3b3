"""The record of what a render used."""

import pytest

from saltern.render.inputs.recorder import Recorder
from saltern.render.renderer import state_renderer


def context(site, **pillar):
    ctx = site.context()
    ctx.grains, ctx.pillar = {"os": "Debian"}, {"a": 1, "b": 2} | pillar
    return ctx


def record(site, text):
    ctx = context(site)
    with Recorder(ctx).recording() as inputs:
        ctx.shared(state_renderer).data(text, "t.sls", "base", pipeline="jinja")
    return inputs


@pytest.mark.parametrize("use", ["pillar.a", "pillar.pop('a')", "salt['pillar.get']('a:x')"])
def test_one_key(site, use):
    inputs = record(site, f"{{{{ {use} }}}}")
    assert inputs.hold_for(context(site, b=3, c=4))
    assert not inputs.hold_for(context(site, a=True))


@pytest.mark.parametrize(
    "use",
    [
        *("pillar", "pillar | json", "pillar | tojson", "[pillar] | yaml", "pillar | pprint"),
        *("dict(**pillar)", "pillar | length", "{} == pillar", "salt.slsutil.merge({}, pillar)"),
        *("show_full_context()", "salt.slsutil.serialize('json', pillar)", "pillar.c is defined"),
    ],
)
def test_whole_mappings_and_absent_keys(site, use):
    inputs = record(site, f"{{{{ {use} }}}}")
    assert inputs.hold_for(context(site))
    assert not inputs.hold_for(context(site, c=4))


def test_files_that_are_imported_or_missing(site):
    site.write("states/lib.jinja", "{% include 'extra' ignore missing %}")
    inputs = record(site, "{% import 'lib.jinja' as lib %}")
    assert inputs.files() == {("lib.jinja", "base"), ("extra", "base")}
    site.write("states/unrelated", "")
    assert inputs.hold_for(context(site))
    site.write("states/extra", "")
    assert not inputs.hold_for(context(site))


def test_settings(site):
    inputs = record(site, "{{ salt.config.get('rack') }}")
    site.configure(other=1)
    assert inputs.hold_for(context(site))
    site.configure(jinja_trim_blocks=True)
    assert not inputs.hold_for(context(site))
    site.configure(jinja_trim_blocks=False, rack=4)
    assert not inputs.hold_for(context(site))


def test_a_call_that_reads_is_made_again(site):
    inputs = record(site, f"{{{{ salt.file.file_exists('{site.work}/f') }}}}")
    assert inputs.hold_for(context(site))
    site.write("work/f", "")
    assert not inputs.hold_for(context(site))


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("{{ salt.cmd.run('true') }}", "cmd.run"),
        ("{{ 9 | random_str }}", "Jinja's random_str"),
        ("#!py\ndef run(): return {}", "the py renderer (t.sls)"),
    ],
)
def test_other_calls_rule_out_reuse(site, text, name):
    inputs = record(site, text)
    assert (inputs.unrepeatable, inputs.hold_for(context(site))) == ([name], False)


def test_an_outer_recording_has_what_an_inner_one_has(site):
    recorder = Recorder(ctx := context(site))
    with recorder.recording() as outer:
        assert ctx.pillar["a"] == 1
        with recorder.recording() as inner:
            assert ctx.pillar["b"] == 2
    assert outer.digests.keys() - inner.digests.keys() == {("pillar", "a")}
    assert ("pillar", "b") in outer.digests
