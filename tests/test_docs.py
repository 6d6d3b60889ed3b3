"""The manual stays true to the code."""

import re
import runpy
from pathlib import Path

import pytest
from support.fleet import Daemon, poll

from saltern.config import MasterConfig, MinionConfig
from saltern.registry.functions import built_in_names, find_built_in

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("kind", ["modules", "states", "runners"])
def test_every_function_has_an_example(kind):
    names = built_in_names(kind)
    assert len(names) > 20
    assert [name for name in names if "Example:" not in find_built_in(kind, name).doc] == []


def test_the_reference_is_current():
    pages = runpy.run_path(str(ROOT / "docs/make_reference.py"))["pages"]()
    stale = [path.name for path, text in pages.items() if path.read_text() != text]
    assert stale == [], "run `make reference`"


def test_links_between_pages_lead_somewhere():
    links = [(p, to) for p in PAGES for to in re.findall(r"\]\(([\w./-]+\w)[)#]", p.read_text())]
    assert len(links) > 20
    assert [(page.name, to) for page, to in links if not (page.parent / to).exists()] == []


def test_every_setting_is_in_the_manual():
    manual = "\n".join(page.read_text() for page in PAGES)
    settings = {*MasterConfig.__struct_encode_fields__, *MinionConfig.__struct_encode_fields__}
    names = {re.sub(r"^(gitfs|git_pillar)_", "", key) for key in settings} - {"raw", "conf_file"}
    missing = [name for name in names if not re.search(rf"(\b|_){name}\b", manual)]
    assert sorted(missing) == []


def test_the_getting_started_page_works(fleet):
    page = (ROOT / "docs/getting-started.md").read_text()
    script = "\n".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    for port in ("14505", "14506"):
        script = script.replace(port, str(fleet.free_port()))
    script = script.replace("$PWD/.venv/bin", str(fleet.bin_dir))
    fleet.env["TMPDIR"] = str(fleet.root)
    shell = Daemon(fleet, "shell", ["/bin/sh", "-ec", script]).start()
    assert poll(lambda: not shell.running and not shell.pids(), 60), shell.log()
    assert (shell.returncode, "\nHello from web1\n" in shell.log()) == (0, True), shell.log()
