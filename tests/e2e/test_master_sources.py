"""Where a real master gets files, pillar and tops: git, and users' Python."""

from concurrent.futures import ThreadPoolExecutor

from support.fleet import poll
from support.upstream import Upstream


def comment(result):
    ((state,),) = [run.values() for run in result.data.values()]
    return state["comment"]


def saying(text):
    return f"said: {{test.configurable_test_state: [comment: {text}]}}"


def test_files_and_pillar_from_git(fleet):
    states, pillar = Upstream(fleet.root / "states.git"), Upstream(fleet.root / "pillar.git")
    first = states.commit("master", {"app.sls": saying("one"), "top.sls": "base: {'*': [app]}"})
    states.commit("dev", {"app.sls": saying("dev")})
    for env in ("red", "blue"):
        pillar.commit(env, {"top.sls": f"{env}: {{'*': [data]}}", "data.sls": f"colour: {env}"})
    config = {
        "fileserver_backend": ["gitfs"],
        "gitfs_remotes": [states.url],
        "gitfs_update_interval": 1,
        "ext_pillar": [{"git": [f"red {pillar.url}", f"blue {pillar.url}"]}],
    }
    master = fleet.master(config=config)
    fleet.minion("web1", master)
    master.wait_for(["web1"])

    def applied(*more):
        return comment(master.salt("web1", "state.apply", "app", *more))

    assert (applied(), applied("saltenv=dev")) == ("one", "dev")
    assert master.run("fileserver.envs").documents == [["base", "dev"]]
    plan = master.salt("web1", "state.plan").data["web1"]["plan"]
    states.commit("master", {"app.sls": saying("two"), "new.sls": ""})
    assert poll(lambda: applied() == "two", 20)
    assert comment(master.salt("web1", "state.apply", f"plan={plan}")) == "one"
    highstate = master.run("fleet.status").data["minions"]["web1"]["highstate"]
    assert highstate["tree"]["commit"] == first[:12]
    assert master.run("fileserver.clear_cache").data == {"cleared": [states.url]}

    states.path.rename(fleet.root / "gone")
    failed = master.run("fileserver.update")
    assert (failed.returncode, "cannot be fetched" in failed.stderr) == (1, True)
    assert poll(lambda: "cannot be fetched" in master.log(), 20)
    assert applied() == "two"
    assert master.run("fileserver.file_list").documents == [["app.sls", "new.sls"]]
    remotes = master.run("fileserver.remotes")
    assert (remotes.returncode, remotes.data[pillar.url]["problem"]) == (1, "")
    assert "cannot be fetched" in remotes.data[states.url]["problem"]
    assert list(master.run("fleet.status").data["git_remotes"]) == [states.url]
    assert master.logged("last good commits stay in use") == 1

    def colour(env):
        return master.salt("web1", "pillar.items", f"pillarenv={env}").data["web1"]["colour"]

    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(colour, ["red", "blue"] * 4)) == ["red", "blue"] * 4


def test_users_pillar_and_tops_and_how_their_faults_stop_states(fleet):
    master = fleet.master(config={"ext_pillar": [{"cmdb": "x"}], "master_tops": {"roles": True}})
    source = "def ext_pillar(minion, pillar, word):\n    return {'word': %s}"
    master.write_state("_pillar/cmdb.py", source % "minion + word")
    master.write_state("_tops/roles.py", "def top(**kwargs):\n    return {'base': ['app']}")
    marker = fleet.root / "marker"
    master.write_state("app.sls", f"{marker}: {{file.managed: [contents: {{{{ pillar.word }}}}]}}")
    master.write_pillar("top.sls", "base: {'*': [data]}")
    master.write_pillar("data.sls", "a: 1")
    fleet.minion("web1", master)
    master.wait_for(["web1"])

    def refusal():
        result = master.salt("web1", "state.apply")
        assert result.returncode
        assert not marker.exists()
        return result.stdout

    assert "cmdb" in refusal()
    synced = master.run("saltutil.sync_all").data
    assert (synced["pillar"], synced["tops"]) == (["pillar.cmdb"], ["tops.roles"])
    assert master.salt("web1", "state.apply").returncode == 0
    assert marker.read_text() == "web1x\n"
    marker.unlink()

    master.write_pillar("data.sls", "a: 1\na: 2")
    assert "data.sls, line 2" in refusal()
    master.write_pillar("data.sls", "a: 1")
    master.write_state("_pillar/cmdb.py", source % "1 / 0")
    assert master.run("saltutil.sync_pillar").documents == [["pillar.cmdb"]]
    assert "ext_pillar 'cmdb'" in refusal()
    assert "ZeroDivisionError" in master.run("pillar.show_pillar", "web1").stderr
