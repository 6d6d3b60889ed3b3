"""A host's own part: the settings that it reports, and a live preview."""

import base64

import pytest

from saltern.errors import ArgumentError
from saltern.messages.codec import pack, unpack
from saltern.preview.trees import Edits
from saltern.secrecy import MASK
from saltern.secrecy.settings import report_settings


def test_reported_settings_hold_no_secret(site):
    hidden = {
        "mysql.pass": "a",
        "db": {"token": "b"},
        "url": "pg://u:sw0rdfish@h",
        "big": "x" * 70_000,
    }
    site.configure(rack=4, **hidden)
    settings = unpack(report_settings(site.context().config))
    assert {key: settings[key] for key in hidden} == dict.fromkeys(hidden, MASK)
    assert settings["rack"] == 4


def test_a_live_preview_runs_each_command_once_and_hides_secrets(site):
    site.write("pillar/top.sls", "base: {'*': [p]}")
    site.write("pillar/p.sls", "password: sw0rdfish")
    site.write("states/top.sls", "base: {'*': [app]}")
    call = f"salt.cmd.shell('echo ran >> {site.work}/log; echo out')"
    sls = (
        f'/x: {{file.managed: [contents: "{{{{ {call} }}}} {{{{ pillar.password | upper }}}} %s"]}}'
    )
    site.write("states/app.sls", sls % "old")
    edits = Edits("base", {"app.sls": (0o644, (sls % "new").encode())})
    verdict = site.call("state.preview", base64.b64encode(pack(edits)).decode())
    assert verdict["change"]["files"]["/x"].endswith("+out HIDDENSECRET0000 new\n")
    assert (site.work / "log").read_text() == "ran\n"
    with pytest.raises(ArgumentError, match="edits that"):
        site.call("state.preview", "nonsense")
