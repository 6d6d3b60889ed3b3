"""Users' SDB drivers, and the modules of a secret store. test_vault.py has a real one."""

import pytest

from saltern.config import MasterConfig
from saltern.errors import CommandError, UnknownFunctionError
from saltern.master.workers.node import context_for_runner
from saltern.messages.jobs import Job
from saltern.secrecy import MASK
from saltern.secrecy.arguments import job_to_keep

DRIVER = """
    from pathlib import Path

    __func_alias__ = {"set_": "set"}

    def get(key, profile=None):
        file = Path(profile["folder"], key)
        return file.read_text() if file.exists() else None

    def set_(key, value, profile=None):
        return bool(Path(profile["folder"], key).write_text(value))

    def delete(key, profile=None):
        Path(profile["folder"], key).unlink()
        return True
"""


@pytest.fixture
def profiles(site):
    site.write("states/_sdb/folder.py", DRIVER)
    return {"box": {"driver": "folder", "folder": str(site.work)}, "osenv": {"driver": "env"}}


def test_a_synced_driver_keeps_values_which_are_secret(site, profiles):
    site.configure(**profiles)
    assert site.call("saltutil.sync_sdb") == ["sdb.folder"]
    assert site.call("sdb.set", "sdb://box/k", "kept-in-a-box") is True
    ctx = site.context()
    assert ctx.call("sdb.get", "sdb://box/k") == "kept-in-a-box"
    assert ctx.secrets.redact("it is kept-in-a-box") == f"it is {MASK}"
    assert site.call("sdb.delete", "sdb://box/k") is True
    assert site.call("sdb.get_or_set_hash", "sdb://box/k", 20) == (site.work / "k").read_text()
    with pytest.raises(CommandError, match="does not delete"):
        site.call("sdb.delete", "sdb://osenv/HOME")


def test_a_driver_that_does_not_load_says_why(site, profiles):
    site.configure(**profiles, sdb_dirs=[str(site.write("own/folder.py", "import nothing").parent)])
    with pytest.raises(UnknownFunctionError, match="No module named 'nothing'"):
        site.call("sdb.get", "sdb://box/k")


def test_the_runners_use_the_masters_profiles(site, profiles):
    folders = {name: str(site.root / name) for name in ("cachedir", "extension_modules")}
    config = MasterConfig(raw=profiles, file_roots={"base": [str(site.root / "states")]}, **folders)

    def run(name, *args):
        ctx = context_for_runner(config)
        return ctx.function(name, "runners").call(ctx, args, {})

    assert run("saltutil.sync_sdb") == ["sdb.folder"]
    assert run("sdb.set", "sdb://box/k", "text") is True
    assert run("sdb.get", "sdb://box/k") == "text"
    assert run("sdb.delete", "sdb://box/k") is True
    assert run("sdb.get_or_set_hash", "sdb://box/k", 4, "x") == "xxxx"


def test_what_a_store_gives_to_other_python_is_secret(site):
    site.configure(module_dirs=[str(site.root / "own")])
    site.write("own/modules/vault.py", "def read():\n  return {'a': 'from-the-store'}")
    site.write(
        "own/modules/vault_db.py", "def get():\n  return {'password': 'p4ssw0rd', 'a': 'public'}"
    )
    site.write(
        "own/modules/m.py", "def f():\n  __salt__['vault.read'](), __salt__['vault_db.get']()"
    )
    ctx = site.context()
    ctx.call("m.f")
    assert ctx.secrets.values == {"from-the-store", "p4ssw0rd"}


@pytest.mark.parametrize(
    ("function", "args", "kwargs", "kept"),
    [
        ("sdb.set", ["sdb://a/b", "1"], {}, (["sdb://a/b", MASK], {})),
        (
            "sdb.set",
            [],
            {"uri": "sdb://a/b", "value": 1},
            ([], {"uri": "sdb://a/b", "value": MASK}),
        ),
        ("vault.write_secret", ["a/b"], {"pin": 1}, (["a/b"], {"pin": MASK})),
    ],
)
def test_what_is_sent_to_a_store_is_not_kept(site, function, args, kwargs, kept):
    job = job_to_keep(site.context().config, Job(function, args, kwargs))
    assert (job.args, job.kwargs) == kept
