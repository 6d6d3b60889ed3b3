import pytest

from saltern.engine.chunks import read_chunk
from saltern.engine.session import Options, open_session
from saltern.registry.chunk import Controls


def test_a_chunk_gives_back_the_flat_form_that_it_was_read_from():
    low = {
        "state": "cmd",
        "name": "make",
        "__sls__": "app",
        "__env__": "dev",
        "__sls_included_from__": ["web"],
        "__id__": "build",
        "watch": ["source", {"sls": "tools"}],
        "unless": "test -e app",
        "order": "last",
        "cwd": "/srv",
        "fun": "run",
    }
    chunk = read_chunk(low)
    assert (chunk.tag, chunk.order) == ("cmd_|-build_|-make_|-run", "last")
    assert chunk.requisites == {"watch": [("id", "source"), ("sls", "tools")]}
    assert chunk.controls == Controls(unless=("test -e app",))
    assert list(chunk.as_low().items()) == list(low.items())


@pytest.mark.parametrize(
    ("own", "others", "required"),
    [
        ("require: [a1]", "", ["a1"]),
        ("watch: [test: named]", "", ["a2"]),
        ("require_any: [a*], onchanges: [a1]", "", ["a1", "a2"]),
        ("require: [sls: other]", "", ["included"]),
        ("prereq: [a1]", "", ["a1"]),
        ("", "watch_in: [test: me]", ["a1"]),
        ("onfail: [a1]", "", []),
    ],
)
def test_required_states_are_resolved(site, own, others, required):
    site.write("states/other.sls", "included: test.nop")
    site.write(
        "states/main.sls",
        f"""
        include: [other]
        a1: {{test.nop: [{others}]}}
        a2: {{test.nop: [name: named]}}
        me: {{test.nop: [{own}]}}
        """,
    )
    with open_session(site.context(), Options()) as session:
        session.load_sls("main")
        (node,) = session.compile().graph.find("id", "me")
    assert [chunk.id for chunk in node.required()] == required
