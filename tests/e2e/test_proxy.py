"""Real proxies and a real master, in front of simulated devices."""

import json
import os
import sys
from pathlib import Path
from textwrap import dedent

import pytest
from support.devices import DRIVERS, PASSWORD, CommittingRouter, Router, write_devices
from support.fleet import Fleet, poll, read, write

FOLDERS = ("edit", "other", "hung", "locked", "lazy", "flaky", "mute")

PROXY_MODULE = """
    __proxyenabled__ = ["toaster"]
    SLOTS = []

    def init(opts):
        SLOTS.append(opts["proxy"]["slot"])

    def ping():
        return True

    def grains():
        return {"slots": len(SLOTS), "leak": __opts__["proxy"]["password"]}

    def toast(bread):
        SLOTS.append(bread)
        return SLOTS
"""
MODULE = """
    import salt.utils.napalm
    from salt.utils.napalm import proxy_napalm_wrap

    def toast(bread):
        return __proxy__["toaster.toast"](bread)

    @proxy_napalm_wrap
    def name(**kwargs):
        return salt.utils.napalm.call(napalm_device, "get_facts")["out"]["hostname"]
"""


class Lab:
    def __init__(self, fleet):
        paths = [str(DRIVERS), fleet.env.get("PYTHONPATH")]
        fleet.env["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        rejected = write(fleet.root / "master" / "rejected", "stranger\n")
        self.master = fleet.master(config={"autoreject_file": str(rejected)})
        self.fleet, self.router = fleet, Router(fleet).switch_on()
        self.committing = CommittingRouter(fleet)
        login = {"host": "127.0.0.1", "username": "netops", "password": PASSWORD}
        self.devices = {name: self._folder_device(name) for name in FOLDERS} | {
            "ios": self.router.settings(),
            "ios-refused": self.router.settings(password="not-the-password"),
            "shell": {"proxytype": "netmiko", "device_type": "cisco_ios", "port": self.router.port}
            | login,
            "xr": self.committing.settings(),
            "dummy": {"proxytype": "dummy"},
            "dark": {"proxytype": "dummy", "powered": False},
            "typo": {"proxytype": "napalmm"},
            "driverless": self.router.settings(driver="nonesuch"),
            "bare": None,
            "toast1": {"proxytype": "toaster", "slot": 1, "password": PASSWORD},
            "toast2": {"proxytype": "toaster", "slot": 2, "password": PASSWORD},
        }
        self.devices["locked"]["passwd"] = "not-the-password"
        self.devices["lazy"]["always_alive"] = False
        self.devices["mute"]["timeout"] = 1
        self.file("mute", "hold-open").touch()
        self.devices["control"] = {
            "proxytype": "deltaproxy",
            "ids": ["stranger", "../bad", *self.devices],
        }
        self.write_pillar()
        self.master.write_state("_proxy/toaster.py", dedent(PROXY_MODULE))
        self.master.write_state("_modules/kitchen.py", dedent(MODULE))
        self.bus = self.master.events()
        settings = {
            "proxy_backoff_max": 1,
            "proxy_keep_alive_interval": 0.01,
            "proxy_allow_host_functions": ["cmd.which"],
            "log_level_logfile": "debug",
        }
        self.proxy = fleet.proxy("control", self.master, settings)

    def _folder_device(self, name):
        self.file(name, "").mkdir(parents=True)
        self.file(name, "password").write_text(PASSWORD)
        self.file(name, "running").write_text("hostname r1\n")
        host = str(self.file(name, ""))
        return {"proxytype": "napalm", "driver": "stateful", "host": host, "passwd": PASSWORD}

    def write_pillar(self):
        write_devices(self.master, self.devices, ntp="192.0.2.7")

    def file(self, device, name):
        return self.fleet.root / "devices" / device / name

    def calls(self, device):
        return read(self.file(device, "calls")).split()

    def ask(self, device, *words):
        result = self.master.salt(device, *words)
        assert device in result.data, result.text + self.proxy.log()[-3000:]
        return result.data[device]

    def start(self, device, *words):
        return self.master.salt("--async", device, *words).stdout.split()[-1]

    def apply(self, device, sls, *words):
        self.master.write_state("main.sls", dedent(sls))
        results = self.ask(device, "state.apply", "main", *words)
        assert isinstance(results, dict), results
        return {key.split("_|-")[1]: result for key, result in results.items()}

    def changes(self, device):
        return [e.data.get("data", e.data) for e in self.bus.seen(f"salt/proxy/{device}/device")]

    def states(self, device):
        return [change["state"] for change in self.changes(device)]

    def wait(self, device, state):
        reached = poll(lambda: self.states(device)[-1:] == [state], 30, interval=0.05)
        assert reached, f"{self.changes(device)}\n{self.proxy.log()[-3000:]}"
        return self.changes(device)[-1]


@pytest.fixture(scope="module")
def lab():
    with Fleet(Path(sys.executable).parent, {"recon_default": 200, "recon_max": 1000}) as fleet:
        yield Lab(fleet)


def reply(out):
    return {"out": out, "result": True, "comment": ""}


def test_the_ios_driver_over_ssh_through_a_restart_of_the_device(lab):
    lab.wait("ios", "up")
    assert lab.wait("ios-refused", "auth_failed")["next_attempt"] > lab.changes("ios")[0]["since"]
    facts = lab.ask("ios", "net.facts")
    assert (facts["result"], facts["comment"], facts["out"]["vendor"]) == (True, "", "Cisco")
    assert lab.ask("ios", "net.interfaces")["out"]
    assert "Cisco IOS" in lab.ask("ios", "net.cli", "show version")["out"]["show version"]
    lab.wait("shell", "up")
    lab.ask("shell", "netmiko.call", "enable")
    assert "Cisco IOS" in lab.ask("shell", "netmiko.send_command", "show version")
    assert "needs a napalm device" in lab.ask("shell", "net.facts")["comment"]
    grains = lab.ask("ios", "grains.items")
    assert (grains["os"], grains["serial"]) == ("ios", facts["out"]["serial_number"])
    assert grains["interfaces"] == facts["out"]["interface_list"]

    lab.router.switch_off()
    assert lab.master.salt("-G", "vendor:Cisco", "test.ping").data == {"ios": False}
    lab.wait("ios", "down")
    refused = lab.master.salt("ios", "net.facts")
    assert refused.returncode != 0
    assert all(part in refused.stdout for part in ("down since", "onnection", "Next attempt"))

    lab.router.switch_on()
    lab.wait("ios", "up")
    assert lab.ask("ios", "net.facts") == facts
    assert lab.states("ios") == ["connecting", "up", "down", "up"]
    assert lab.proxy.logged("Device ios is down") == 1
    assert sum(event.data["id"] == "ios" for event in lab.bus.seen("salt/auth")) == 1


def test_netconfig_previews_commits_and_converges(lab):
    lab.wait("edit", "up")
    lab.master.write_state("ntp.jinja", "ntp server {{ pillar.ntp }}\n{{ extra }}")
    sls = """
        ntp:
          netconfig.managed:
            - template_name: salt://ntp.jinja
            - extra: banner {{ grains.vendor }}
            - parallel: True
    """
    diff = {"diff": "+ntp server 192.0.2.7\n+banner Folder"}
    preview = lab.apply("edit", sls, "test=True")["ntp"]
    assert (preview["result"], preview["changes"]) == (None, diff)
    assert read(lab.file("edit", "running")) == "hostname r1\n"
    assert not lab.file("edit", "candidate").exists()

    applied = lab.apply("edit", sls)["ntp"]
    assert (applied["result"], applied["changes"]) == (True, diff)
    assert lab.ask("edit", "ntp.servers") == {"out": ["192.0.2.7"], "result": True, "comment": ""}
    again = lab.apply("edit", sls)["ntp"]
    assert (again["result"], again["changes"], again["comment"]) == (
        True,
        {},
        "Already configured.",
    )

    assert lab.ask("edit", "net.rollback")["result"]
    assert read(lab.file("edit", "running")) == "hostname r1\n"


def test_state_runs_on_several_devices_at_once_keep_to_their_own_data(lab):
    names = ("dummy", "hung", "other", "lazy")
    for name in names:
        lab.wait(name, "up")
    lab.master.write_state("map.jinja", "{% set who = grains.id ~ salt['test.sleep'](0.2) %}")
    sls = """
        {% from "map.jinja" import who %}
        {% for n in range(20) %}
        {{ who }}-{{ n }}: {netconfig.managed: [template_source: "! {{ '{{ grains.id }}' }}"]}
        {% endfor %}
    """
    lab.master.write_state("main.sls", dedent(sls))
    runs = lab.master.salt("-L", ",".join(names), "state.apply", "main", "test=True").data
    for name in names:
        seen = {
            (r["__id__"].partition("True")[0], r["changes"]["diff"]) for r in runs[name].values()
        }
        assert seen == {(name, f"+! {name}")}


def test_a_candidate_can_be_built_up_and_committed_with_a_timer(lab):
    lab.wait("other", "up")
    assert lab.ask("other", "net.load_config", "text=a", "commit=False", "debug=True") == {
        "result": True,
        "comment": "",
        "diff": "+a",
        "already_configured": False,
        "loaded_config": "a",
    }
    lab.ask("other", "net.load_template", "template_source=b{{ n }}", "n=2", "commit=False")
    assert lab.ask("other", "net.compare_config")["out"] == "+a\n+b2"
    assert lab.ask("other", "net.commit")["result"]

    timed = lab.ask("other", "net.load_config", "text=only", "replace=True", "revert_in=5m")
    assert read(lab.file("other", "running")) == "only"
    assert read(lab.file("other", "pending")) == "300"
    assert lab.ask("other", "net.has_pending_commit") == reply(True)
    assert lab.ask("other", "net.confirm_commit", timed["commit_id"])["result"]
    assert not lab.file("other", "pending").exists()
    assert lab.ask("other", "net.has_pending_commit") == reply(False)


@pytest.mark.parametrize("step", ["load", "compare", "commit"])
def test_any_failure_discards_the_candidate(lab, step):
    lab.wait("edit", "up")
    lab.file("edit", f"fail-{step}").touch()
    failed = lab.apply("edit", "x: {netconfig.managed: [template_source: bad]}")["x"]
    lab.file("edit", f"fail-{step}").unlink()
    assert (failed["result"], failed["changes"]) == (False, {})
    assert f"{step} was rejected" in failed["comment"]
    assert not lab.file("edit", "candidate").exists()
    assert "bad" not in read(lab.file("edit", "running"))


def test_a_commit_that_is_cut_off_is_not_repeated_and_leaves_no_candidate(lab):
    lab.wait("flaky", "up")
    lab.file("flaky", "hold-commit").touch()
    lab.start("flaky", "net.load_config", "text=risky")
    assert poll(lambda: "commit" in lab.calls("flaky"), 20)
    lab.file("flaky", "off").touch()
    lab.file("flaky", "hold-commit").unlink()
    assert "commit_config" in lab.wait("flaky", "down")["cause"]
    lab.file("flaky", "off").unlink()
    lab.wait("flaky", "up")
    assert not lab.file("flaky", "candidate").exists()
    assert lab.calls("flaky").count("commit") == 1


def test_getters_pass_their_arguments_and_filters(lab):
    lab.wait("other", "up")
    assert [row["ip"] for row in lab.ask("other", "net.arp", "e2")["out"]] == ["192.0.2.2"]
    assert lab.ask("other", "route.show", "::/0", "bgp")["out"] == {"::/0": [{"protocol": "bgp"}]}
    assert "192.0.2.9" in str(lab.ask("other", "bgp.neighbors", "192.0.2.9")["out"])
    assert lab.ask("other", "bgp.config", "group=peers") == reply({"peers": {"remote_as": 64497}})
    assert lab.ask("other", "net.lldp", "e2") == reply({"e2": [{"remote_system_name": "switch2"}]})
    assert lab.ask("other", "net.ping", "192.0.2.7", "count=3", "vrf=mgmt") == reply(
        {"success": {"probes_sent": 3, "asked": ["192.0.2.7", "", 255, 100, "mgmt"]}}
    )
    assert lab.ask("other", "net.traceroute", "192.0.2.7", "192.0.2.1", "8") == reply(
        {"success": {"asked": ["192.0.2.7", "192.0.2.1", 8, 2, ""]}}
    )
    assert "not implemented" in lab.ask("other", "net.environment")["comment"]
    assert not lab.ask("other", "napalm.call", "_read", "password")["result"]


def test_what_a_device_tells_of_itself(lab):
    since = lab.wait("dummy", "up")["since"]
    lab.wait("dark", "down")
    status = {"state": "up", "cause": "", "since": since, "next_attempt": None}
    assert lab.ask("dummy", "proxy.status") == status | {"proxytype": "dummy"}
    connected = lab.master.salt("-L", "dummy,dark", "net.connected").data
    assert connected == {"dummy": {"out": True}, "dark": {"out": False}}
    assert lab.ask("dummy", "napalm.alive") == reply({"is_alive": True})
    addresses = lab.ask("dummy", "net.ipaddrs")["out"]
    assert addresses["Ethernet1"] == {"ipv4": {"192.0.2.1": {"prefix_length": 24}}}
    (entry,) = lab.ask("dummy", "net.mac", "vlan=1")["out"]
    assert (entry["interface"], entry["mac"]) == ("Ethernet1", "00:00:5E:00:53:FE")
    assert lab.ask("dummy", "net.mac", "vlan=1", "interface=Ethernet2") == reply([])


def test_a_candidate_can_be_read_and_discarded(lab):
    lab.wait("dummy", "up")
    lab.master.write_state("banner.jinja", "banner {{ word }}")
    loaded = lab.ask("dummy", "net.load_template", "salt://banner.jinja", "word=hi", "commit=False")
    assert (loaded["result"], loaded["diff"]) == (True, "+banner hi")
    configs = {"running": "hostname dummy\n", "candidate": "", "startup": ""}
    candidate = {"candidate": "hostname dummy\nbanner hi\n"}
    assert lab.ask("dummy", "net.config") == reply(configs | candidate)
    assert lab.ask("dummy", "net.config", "source=running") == reply(configs)
    assert lab.ask("dummy", "net.discard_config") == reply(None)
    assert lab.ask("dummy", "napalm.call", "get_config") == reply(configs)


def test_netmiko_enters_rendered_lines_and_commits_them(lab):
    lab.wait("xr", "up")
    router = lab.committing
    assert lab.ask("xr", "netmiko.call", "find_prompt") == "router#"
    commands = json.dumps(["ntp server {{ pillar.ntp }}", "", "hostname {{ grains.id }}"])
    typed = lab.ask("xr", "netmiko.send_config", f"config_commands={commands}")
    assert "ntp server 192.0.2.7\nrouter(config)#hostname xr\n" in typed
    assert (router.running, router.candidate) == ([], ["ntp server 192.0.2.7", "hostname xr"])
    assert lab.ask("xr", "netmiko.commit") == "commit\nrouter(config)#"
    lab.master.write_state("banner.txt", "banner {{ word }}\r\n")
    words = ("salt://banner.txt", "context={word: hi}", "commit=True")
    assert lab.ask("xr", "netmiko.send_config", *words).endswith("commit\nrouter(config)#")
    shown = lab.ask("xr", "netmiko.send_command_timing", "show running-config", "last_read=0.2")
    assert shown.strip() == "ntp server 192.0.2.7\nhostname xr\nbanner hi"


def test_a_hung_device_keeps_its_order_and_holds_up_no_other(lab):
    for name in ("hung", "edit", "other"):
        lab.wait(name, "up")
    lab.file("hung", "hold-cli").touch()
    jids = [lab.start("hung", "net.cli", f"step{n}") for n in range(3)]
    assert poll(lambda: len(lab.ask("hung", "saltutil.running")) == 3, 20)
    answers = lab.master.salt("-L", "edit,other", "net.cli", "who").data
    assert {name: each["out"]["who"] for name, each in answers.items()} == {
        "edit": "edit",
        "other": "other",
    }
    assert lab.calls("hung").count("cli") == 1
    assert lab.ask("hung", "saltutil.kill_job", jids[1])
    lab.file("hung", "hold-cli").unlink()
    lab.ask("hung", "net.cli", "last")
    assert read(lab.file("hung", "commands")).split() == ["step0", "step2", "last"]


def test_killing_a_hung_job_frees_the_device(lab):
    lab.wait("hung", "up")
    lab.file("hung", "hold-compare").touch()
    jid = lab.start("hung", "net.load_config", "text=never")
    assert poll(lambda: "compare" in lab.calls("hung"), 20)
    lab.ask("hung", "saltutil.kill_job", jid)
    assert poll(lambda: lab.states("hung")[-2:] == ["down", "up"], 20)
    lab.file("hung", "hold-compare").unlink()
    assert lab.ask("hung", "net.compare_config")["out"] == ""
    assert "commit" not in lab.calls("hung")


def test_a_refused_login_is_held_back_until_the_pillar_is_corrected(lab):
    refusal = lab.wait("locked", "auth_failed")
    assert refusal["next_attempt"] - refusal["since"] >= 899
    assert "auth_failed since" in lab.ask("locked", "net.facts")["comment"]
    assert lab.calls("locked") == ["open"]
    assert lab.ask("locked", "proxy.reconnect")["result"] is False
    assert lab.calls("locked") == ["open", "open"]

    lab.devices["locked"]["passwd"] = PASSWORD
    lab.write_pillar()
    assert lab.ask("locked", "proxy.reconnect")["state"] == "up"


def test_each_mistake_says_what_to_do_and_is_mended_without_a_restart(lab):
    assert "Did you mean 'napalm'?" in lab.wait("typo", "misconfigured")["cause"]
    assert "Install it" in lab.wait("driverless", "misconfigured")["cause"]
    assert "no 'proxy' key" in lab.wait("bare", "misconfigured")["cause"]
    assert lab.ask("bare", "test.ping") is False
    assert lab.proxy.logged("Device ../bad cannot start")
    assert lab.proxy.logged("it has rejected this key")

    lab.devices |= {"bare": {"proxytype": "dummy"}, "late": {"proxytype": "dummy"}}
    lab.devices["control"]["ids"].append("late")
    lab.write_pillar()
    lab.master.salt("-L", "bare,control", "saltutil.refresh_pillar")
    lab.master.wait_for(["bare", "late"])


def test_a_login_that_hangs_is_reported_and_an_idle_loss_is_noticed(lab):
    assert "has not finished a login" in lab.wait("mute", "down")["cause"]
    assert "down since" in lab.ask("mute", "net.facts")["comment"]
    assert lab.calls("mute") == ["open"]
    lab.file("mute", "hold-open").unlink()
    lab.wait("mute", "up")
    lab.file("mute", "off").touch()
    assert lab.wait("mute", "down")["cause"] == "the device stopped answering"


def test_a_timed_commit_is_confirmed_by_a_state_or_refused_where_there_is_none(lab):
    lab.wait("edit", "up")
    lab.wait("dummy", "up")
    sls = """
        ntp: {netconfig.managed: [template_source: ntp peer 192.0.2.8, revert_in: 2]}
        reachable: {module.run: [net.facts: [], onchanges: [ntp]]}
        keep: {netconfig.commit_confirmed: [require: [reachable]]}
    """
    assert all(each["result"] and each["changes"] for each in lab.apply("edit", sls).values())
    assert not lab.file("edit", "pending").exists()
    assert "no confirmed commit" in lab.apply("dummy", sls)["ntp"]["comment"]
    assert lab.ask("dummy", "net.compare_config")["out"] == ""
    assert lab.ask("dummy", "ntp.peers")["out"] == []


def test_only_grains_modules_meant_for_the_device_run(lab):
    lab.wait("toast2", "up")
    lab.master.write_state("_grains/host.py", "def main():\n    return {'for_hosts': True}")
    meant = """
        __proxyenabled__ = ["toaster"]

        def main(proxy):
            return {"warm": proxy["toaster.ping"]()}
    """
    lab.master.write_state("_grains/device.py", dedent(meant))
    lab.ask("toast2", "saltutil.sync_grains")
    assert lab.ask("toast2", "grains.item", "warm", "for_hosts") == {"warm": True, "for_hosts": ""}


def test_a_time_limit_ends_a_job_and_the_next_one_runs(lab):
    lab.wait("dummy", "up")
    assert "time limit" in lab.master.salt("--time-limit=0.2", "dummy", "test.sleep", "5").text
    assert lab.ask("dummy", "net.facts")["out"]["model"] == "Dummy"


def test_on_demand_holds_no_connection_between_jobs(lab):
    lab.wait("lazy", "up")
    assert poll(lambda: lab.calls("lazy")[-1] == "close", 10)
    lab.file("lazy", "calls").unlink()
    assert lab.ask("lazy", "net.cli", "x")["result"]
    assert poll(lambda: lab.calls("lazy") == ["open", "cli", "close"], 10)
    lab.file("lazy", "off").touch()
    assert lab.ask("lazy", "test.ping") is False
    lab.file("lazy", "off").unlink()
    assert poll(lambda: lab.ask("lazy", "net.cli", "x")["result"], 20)


def test_users_modules_have_each_devices_own_state(lab):
    for name in ("toast1", "toast2", "edit"):
        lab.wait(name, "up")
    assert lab.ask("toast1", "kitchen.toast", "rye") == [1, "rye"]
    both = lab.master.salt("toast*", "kitchen.toast", "white").data
    assert both == {"toast1": [1, "rye", "white"], "toast2": [2, "white"]}
    assert lab.master.salt("-G", "slots:1", "test.ping").data == {"toast1": True, "toast2": True}
    lab.ask("edit", "saltutil.sync_modules")
    assert lab.ask("edit", "kitchen.name") == "edit"


def test_the_host_is_left_alone(lab):
    lab.wait("dummy", "up")
    mark = lab.fleet.root / "touched"
    assert "proxy_allow_host_functions" in lab.ask("dummy", "cmd.run", f"touch {mark}")
    sls = f"""
        file: {{file.touch: [name: {mark}]}}
        guard: {{test.nop: [onlyif: touch {mark}]}}
        module: {{module.run: [file.touch: [{mark}]]}}
        umask: {{test.nop: [umask: "077"]}}
    """
    results = lab.apply("dummy", sls)
    assert [each["result"] for each in results.values()] == [False] * 4
    assert not mark.exists()
    assert lab.ask("dummy", "cmd.which", "sh").endswith("/sh")


def test_beacons_are_refused_and_leave_the_device_working(lab):
    lab.wait("dummy", "up")
    load = {"load": [{"averages": {"1m": [0, 1]}}]}
    assert "runs no beacons" in lab.ask("dummy", "beacons.add", "load", json.dumps(load["load"]))
    write_devices(lab.master, lab.devices, ntp="192.0.2.7", beacons=load)
    lab.ask("dummy", "saltutil.refresh_pillar")
    lab.write_pillar()
    assert poll(lambda: "A proxy runs no beacons" in lab.proxy.log(), 10)
    assert lab.ask("dummy", "net.facts")["result"] and "beacons.watch" not in lab.proxy.log()


def test_grains_and_schedules_belong_to_one_device(lab):
    lab.wait("dummy", "up")
    lab.wait("dark", "down")
    lab.ask("dummy", "grains.setval", "rack", "7")
    lab.ask("dummy", "schedule.add", "facts", "function=net.facts", "seconds=1")
    lab.ask("dark", "saltutil.refresh_grains")
    assert lab.master.salt("-G", "rack:7", "test.ping").data == {"dummy": True}
    assert "facts" not in str(lab.ask("dark", "schedule.list"))
    assert poll(lambda: "DUMMY-" in lab.bus.log(), 20)
    lab.ask("dummy", "schedule.delete", "facts")
    assert "switched off" in lab.master.run("fleet.status").stdout


def test_no_password_reaches_a_log_an_event_or_a_grain(lab):
    lab.wait("edit", "up")
    lab.wait("ios-refused", "auth_failed")
    assert lab.ask("edit", "pillar.get", "proxy:passwd") == PASSWORD
    grains = json.dumps(lab.master.salt("*", "grains.items").data)
    for text in (grains, lab.bus.log(), lab.proxy.log(), lab.master.log()):
        assert PASSWORD not in text
        assert "not-the-password" not in text
    assert "Traceback" not in lab.proxy.log()


def test_a_restart_repeats_no_job_and_keeps_the_grains_of_a_device_that_is_off(lab):
    lab.wait("flaky", "up")
    lab.file("flaky", "hold-cli").touch()
    jid = lab.start("flaky", "net.cli", "reload")
    assert poll(lambda: "cli" in lab.calls("flaky"), 20)
    lab.proxy.kill()
    lab.file("flaky", "hold-cli").unlink()
    lab.file("flaky", "off").touch()
    lab.proxy.start()
    lab.wait("flaky", "down")
    assert poll(lambda: "Interrupted" in lab.master.run("jobs.lookup_jid", jid).text, 20)
    assert lab.calls("flaky").count("cli") == 1
    assert lab.ask("flaky", "grains.get", "vendor") == "Folder"

    second = lab.fleet.cli("salt-proxy", "-c", str(lab.proxy.config_dir), "--proxyid=flaky")
    assert "Another salt-proxy on this host serves flaky" in second.stderr
    assert lab.proxy.stop() == []
    assert lab.proxy.returncode == 0
