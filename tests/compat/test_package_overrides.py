"""Package and service states call users' modules, whole or a function at a time."""

import json

import pytest
from msgspec import msgpack
from support.converging import converge, refusal
from support.packages import change, changes_of

from saltern.registry import Plan

# The start of each module below: a store that outlives a job, and a log of the calls.
STORE = """
    import json, os

    def _load():
        if not os.path.exists("@WORK@/store"):
            return {}
        with open("@WORK@/store") as file:
            return json.load(file)

    def _change(call, values):
        kept = {key: value for key, value in (_load() | values).items() if value is not None}
        with open("@WORK@/store", "w") as file:
            json.dump(kept, file)
        with open("@WORK@/calls", "a") as file:
            print(json.dumps(call), file=file)
        return True
"""
PKG = """
    def list_pkgs(versions_as_list=False, **kwargs):
        return {name: version for name, version in _load().items() if ":" not in name}

    def install(name, refresh=False, pkgs=None, sources=None, **kwargs):
        names = [each if isinstance(each, str) else min(each) for each in pkgs or sources]
        _change(["install", pkgs or sources, refresh, kwargs], dict.fromkeys(names, "1.0"))
        return {each: {"old": "", "new": "1.0"} for each in names}

    def remove(name, **kwargs):
        _change(["remove", name], {name: None})
        return {name: {"old": "1.0", "new": ""}}

    def list_holds():
        return [key.removeprefix("held:") for key in _load() if key.startswith("held:")]

    def hold(name, **kwargs):
        worked = name != "stuck" and _change(["hold", name], {"held:" + name: True})
        changes = {"new": "hold"} if worked else {}
        return {name: {"result": worked, "changes": changes, "comment": "!"}}

    def get_repo(repo):
        return _load().get("repo:" + repo, {})

    def mod_repo(repo, url, **kwargs):
        _change(["mod_repo", repo, url], {"repo:" + repo: {"url": url}})

    def del_repo(repo):
        _change(["del_repo", repo], {"repo:" + repo: None})
"""
SERVICE = """
    def available(name):
        return name != "absent"

    def status(name, sig=None):
        return name in _load()

    def start(name):
        return name != "broken" and _change(["start", name], {name: True})

    def stop(name):
        return _change(["stop", name], {name: None})

    def restart(name):
        return _change(["restart", name], {})

    def enabled(name):
        return "boot:" + name in _load()

    def enable(name, **kwargs):
        return _change(["enable", name], {"boot:" + name: True})

    def disable(name, **kwargs):
        return _change(["disable", name], {"boot:" + name: None})
"""
PIP = """
    __func_alias__ = {"list_": "list"}

    def list_(**kwargs):
        return _load()

    def install(pkgs, **kwargs):
        _change(["install", pkgs, kwargs], dict.fromkeys(pkgs.split(","), "1.0"))
        return {"retcode": 0}

    def uninstall(pkgs, **kwargs):
        return _change(["uninstall", pkgs], {pkgs: None})
"""
NPM = """
    __func_alias__ = {"list_": "list"}

    def list_(**kwargs):
        return _load()

    def install(pkgs, **kwargs):
        return _change(["install", pkgs, kwargs], dict.fromkeys(pkgs, {"version": "1.0.0"}))

    def uninstall(pkg):
        return _change(["uninstall", pkg], {pkg: None})
"""
DEBCONF = """
    __func_alias__ = {"set_": "set"}

    def show(name):
        return list(_load().values())

    def set_(package, question, type, value):
        return _change(["set", package, question, value], {question: [question, type, value]})
"""
ALTERNATIVES = """
    def check_exists(name, path):
        return _load().get(name) == path

    def show_current(name):
        return _load().get(name, False)

    def install(name, link, path, priority):
        _change(["install", name, link, path, priority], {name: path})
"""
LOGIN = "https://ada:s3cret@127.0.0.1"


def add_module(site, file, code):
    site.write(f"states/_modules/{file}.py", STORE + code)
    site.call("saltutil.sync_modules", refresh=False)


def calls(site):
    return [json.loads(line) for line in (site.work / "calls").read_text().splitlines()]


@pytest.fixture(params=["by its file's name", "by the providers setting"])
def replace(site, request):
    def replace(module, code):
        if request.param == "by its file's name":
            site.configure(grains={"os_family": "Other"})
            add_module(site, module, code)
        else:
            site.configure(providers={module: "mine"})
            add_module(site, "mine", code)

    return replace


def test_packages(site, replace):
    replace("pkg", PKG)
    results = site.apply("""
        first: {pkg.installed: [pkgs: [jq, fd: '>=1'], fromrepo: main]}
        file: {pkg.installed: [sources: [rg: /rg.pkg]]}
        jq: pkg.held
        fd: pkg.removed
    """)
    assert changes_of(results)["first"] == change("jq", "", "1.0") | change("fd", "", "1.0")
    assert results["fd"]["changes"] == change("fd", "1.0", "")
    assert calls(site) == [
        ["install", ["jq", {"fd": ">=1"}], True, {"fromrepo": "main"}],
        ["install", [{"rg": "/rg.pkg"}], False, {}],
        ["hold", "jq"],
        ["remove", "fd"],
    ]
    assert refusal(site, "pkg.held", "stuck") == "!"
    wrong = site.state("pkg.installed", "ag", version="2")
    assert wrong["comment"] == "The following packages failed to install/update: ag=2"


def test_a_users_refresh_runs_once_a_run(site, replace):
    replace("pkg", PKG + '\n    def refresh_db():\n        _change(["refresh_db"], {})\n')
    assert all(changes_of(site.apply("{jq: pkg.installed, fd: pkg.installed}")).values())
    assert calls(site) == [["refresh_db"], *(["install", [n], False, {}] for n in ("jq", "fd"))]


def test_repositories(site, replace):
    replace("pkg", PKG)
    assert converge(site, "pkgrepo.managed", "tap", url="a")["changes"] == {"repo": "tap"}
    assert converge(site, "pkgrepo.managed", "tap", url="b")["changes"] == change("url", "a", "b")
    assert converge(site, "pkgrepo.absent", "tap")["changes"] == {"repo": "tap"}
    assert calls(site) == [["mod_repo", "tap", "a"], ["mod_repo", "tap", "b"], ["del_repo", "tap"]]
    converge(site, "pkgrepo.managed", "tap", url=["a"])
    hidden = change("url", ["a"], ["https://<redacted>@127.0.0.1"])
    assert converge(site, "pkgrepo.managed", "tap", url=[LOGIN])["changes"] == hidden


def test_services(site, replace):
    replace("service", SERVICE)
    assert converge(site, "service.running", "web", enable=True)["changes"] == {"web": True}
    results = site.apply("""
        edit: test.succeed_with_changes
        web: {service.running: [watch: [edit], full_restart: True, init_delay: 0.01]}
    """)
    assert results["web"]["comment"] == "Service restarted"
    assert converge(site, "service.dead", "web")["changes"] == {"web": False}
    assert converge(site, "service.disabled", "web")["changes"] == {"web": True}
    assert [verb for verb, _ in calls(site)] == ["start", "enable", "restart", "stop", "disable"]
    assert "failed to start" in refusal(site, "service.running", "broken")
    assert "is not available" in refusal(site, "service.running", "absent")


def test_enabling_a_running_service_does_not_replace_its_restart(site, replace):
    replace("service", SERVICE)
    converge(site, "service.running", "web")
    sls = """
        edit: test.succeed_with_changes
        web: {service.running: [watch: [edit], enable: True]}
        new: {service.running: [watch: [edit], enable: True]}
    """
    predicted = site.apply(sls, test=True)["web"]["comment"]
    assert predicted == "Service web set to be enabled\nService is set to be restarted"
    comment = site.apply(sls)["web"]["comment"]
    assert comment == "Service web has been enabled, and is in the desired state\nService restarted"
    done = [" ".join(call) for call in calls(site)[1:]]
    assert done == ["enable web", "restart web", "start new", "enable new"]


def test_a_restart_does_not_hide_a_failure_to_enable(site, replace):
    replace("service", SERVICE + "\n    def enable(name, **kwargs):\n        return False\n")
    converge(site, "service.running", "web")
    results = site.apply("""
        edit: test.succeed_with_changes
        web: {service.running: [watch: [edit], enable: True]}
    """)
    assert (results["web"]["result"], calls(site)[-1]) == (False, ["restart", "web"])


def test_package_globs(site, replace):
    replace("pkg", PKG)
    converge(site, "pkg.installed", "tools", pkgs=["jq", "telnet", "telnetd"])
    assert site.state("pkg.removed", "tel*", version="2")["changes"] == {}
    assert converge(site, "pkg.removed", "telnet?")["changes"] == change("telnetd", "1.0", "")
    assert converge(site, "pkg.removed", "x", pkgs=["t*"])["changes"] == change("telnet", "1.0", "")
    converge(site, "pkg.held", "j*")
    assert calls(site)[-1] == ["hold", "jq"]
    assert refusal(site, "pkg.held", "z*") == "No installed package fits 'z*'"


def test_a_state_names_its_own_provider(site):
    add_module(site, "mine", SERVICE)
    result = converge(site, "service.running", "web", provider="mine")
    assert (result["comment"], calls(site)) == ("Started service web", [["start", "web"]])


def test_python_packages(site, replace):
    replace("pip", PIP)
    done = converge(site, "pip.installed", "tools", pkgs=["A_b", "c"], no_deps=True, use_vt=True)
    assert done["changes"] == {"a-b==1.0": "Installed", "c==1.0": "Installed"}
    assert converge(site, "pip.removed", "c", use_vt=True)["changes"] == {"c": "Removed"}
    assert calls(site) == [["install", "A_b,c", {"no_deps": True}], ["uninstall", "c"]]


def test_node_packages(site, replace):
    replace("npm", NPM)
    assert converge(site, "npm.installed", "pm2", user="ada")["changes"]["new"] == ["pm2"]
    assert converge(site, "npm.removed", "pm2")["changes"] == {"pm2": "Removed"}
    assert calls(site) == [["install", ["pm2"], {"runas": "ada"}], ["uninstall", "pm2"]]


def test_answers(site, replace):
    replace("debconf", DEBCONF)
    data = {"db/key": {"type": "password", "value": "s3cret"}}
    done = converge(site, "debconf.set", "db", data=data)
    assert done["changes"] == {"db/key": "(password hidden)"}
    assert calls(site) == [["set", "db", "db/key", "s3cret"]]


def test_alternatives(site, replace):
    replace("alternatives", ALTERNATIVES)
    done = converge(site, "alternatives.install", "ed", link="/ed", path="/vi", priority=5)
    assert done["comment"] == "Alternative for ed set to path /vi with priority 5"
    assert calls(site) == [["install", "ed", "/ed", "/vi", 5]]


@pytest.mark.parametrize(
    ("code", "function", "name", "arguments"),
    [
        (PKG, "pkg.installed", "jq", {"env": {"KEY": "s3cret"}, "setopt": "a.password=s3cret"}),
        (PKG, "pkg.installed", "jq", {"sources": [{"jq": f"{LOGIN}/jq"}], "debconf": LOGIN}),
        (PKG, "pkgrepo.managed", f"deb {LOGIN} a main", {"url": "a", "password": "s3cret"}),
        (PIP, "pip.installed", f"{LOGIN}/a.zip", {"env_vars": {"KEY": "s3cret"}}),
        (PIP, "pip.installed", "a", {"index_url": "https://127.0.0.1/s3cret/", "proxy": LOGIN}),
        (PIP, "virtualenv.managed", "/nowhere", {"pip_pkgs": ["a"], "extra_index_url": LOGIN}),
        (NPM, "npm.installed", f"{LOGIN}/a.tgz", {"env": [{"KEY": "s3cret"}], "registry": LOGIN}),
        (DEBCONF, "debconf.set", "db", {"data": {"q": {"type": "password", "value": "s3cret"}}}),
        (DEBCONF, "debconf.set", "db", {"data": {"q": {"type": "string", "value": LOGIN}}}),
    ],
    ids=lambda value: value if isinstance(value, str) and value.count(".") == 1 else "",
)
def test_no_secret_stands_in_a_plan(site, code, function, name, arguments):
    module = function.partition(".")[0]
    site.configure(providers={{"pkgrepo": "pkg", "virtualenv": "pip"}.get(module, module): "mine"})
    add_module(site, "mine", code)
    ctx = site.context()
    plan = ctx.function(function, "states").call(ctx, [name], arguments)
    assert any(step.op for step in plan.steps)
    assert b"s3cret" not in (stored := msgpack.encode(plan))
    assert msgpack.decode(stored, type=Plan) == plan
