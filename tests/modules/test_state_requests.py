"""`state.request` and its kin, and `saltutil.regen_keys`."""

import pytest

from saltern.errors import ArgumentError, CommandError

SECRET = "hunter2-hunter2"


def test_a_request_waits_until_it_is_run(site):
    site.write("states/a.sls", "@WORK@/a: {file.managed: [contents: '{{ pillar.password }}']}")
    for name in ("one", "two"):
        (dry,) = site.call("state.request", "a", name=name, pillar={"password": SECRET}).values()
        assert dry["result"] is None
    assert list(site.call("state.check_request")) == ["one", "two"]
    ctx = site.context()
    assert ctx.call("state.check_request", "one")["mods"] == "a"
    assert SECRET not in str(ctx.secrets.redact(ctx.call("state.check_request")))
    site.call("state.run_request", "one", test=True)
    assert not (site.work / "a").exists()

    (done,) = site.call("state.run_request", "one").values()
    assert (done["result"], (site.work / "a").read_text()) == (True, f"{SECRET}\n")
    assert site.call("state.run_request", "one") == {}
    assert [site.call("state.clear_request", "two") for _ in range(2)] == [True, False]
    assert site.call("state.clear_request") is True
    with pytest.raises(CommandError, match="no request called 'two'"):
        site.call("state.check_request", "two")


@pytest.mark.parametrize("function", ["state.clear_request", "state.pause"])
def test_names_lead_nowhere_else(site, function):
    with pytest.raises(ArgumentError, match=r"'\.\./ledger\.db'"):
        site.call(function, "../ledger.db")


def test_a_new_key(site):
    pin = site.write("sysroot/etc/salt/pki/minion/minion_master.curve", "pinned")
    assert site.call("saltutil.regen_keys") is None
    first = site.call("key.finger")
    site.call("saltutil.regen_keys")
    assert (site.call("key.finger") == first, pin.exists()) == (False, False)
