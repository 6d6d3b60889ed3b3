import json
import os
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from dulwich import porcelain

from saltern.errors import PillarError, TreeError
from saltern.pillar.compiling import compile_pillar
from saltern.pillar.explain import explain_pillar
from saltern.pillar.tops import tops_for

ID = "web01.example.test"
SECRET = "hunter2-hunter2"


def pillar(site, *sources, **options):
    if sources:
        site.configure(ext_pillar=list(sources))
    return compile_pillar(site.context(), **options).data


def users_file(site, kind, name, code):
    site.write(f"sysroot/var/cache/salt/minion/extmods/{kind}/{name}.py", code)


def test_a_shell_gets_the_id_as_a_variable_in_any_quoting(site):
    command = """echo a: %s; echo 'b: x%sx'; echo "c: it's %s"; echo "d: $(echo %s)" """
    assert pillar(site, {"cmd_yaml": command}) == {
        "a": ID,
        "b": f"x{ID}x",
        "c": f"it's {ID}",
        "d": ID,
    }


@pytest.mark.parametrize("minion_id", ["a; touch made", "../other", "*", "-rf"])
@pytest.mark.parametrize("source", ["cmd_yaml", "cmd_json", "file_tree", "stack"])
def test_an_unsafe_id_is_refused(site, source, minion_id):
    options = {"file_tree": {"root_dir": str(site.work)}, "stack": str(site.write("s.cfg", ""))}
    site.configure(ext_pillar=[{source: options.get(source, "echo %s")}])
    ctx = site.context()
    ctx.config.id = minion_id
    with pytest.raises(PillarError, match="not safe"):
        compile_pillar(ctx)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ({"cmd_yaml": f"echo 'a: 1'; echo {SECRET} >&2; exit 3"}, "status 3"),
        ({"cmd_yaml": f"echo '[{SECRET}'"}, "line"),
        ({"cmd_yaml": f"echo {SECRET}"}, "not a dictionary"),
        ({"cmd_json": f"echo {SECRET}"}, "JSONDecodeError"),
        ({"cmd_json": "/no/such/program"}, "Unable to run"),
        ({"cmd_yml": "true"}, "Did you mean 'cmd_yaml'"),
        ({"file_tree": {"root_dir": "/no/such"}}, "no folder"),
        ({"file_tree": {"root_dir": "relative"}}, "needs a pillarenv"),
        ({"file_tree": {"root": "/"}}, "no argument 'root'"),
        ({"stack": "/no/such.cfg"}, "no file"),
        ({"git": ["master /no/such.git"]}, "cannot be fetched"),
        ({"git": [{"master /x": [{"rot": "a"}]}]}, "Did you mean 'root'"),
        ({"own": "raise"}, SECRET),
        ({"own": "exit"}, "own"),
    ],
)
def test_a_failing_source_fails_the_whole_pillar(site, source, cause):
    code = f"""
        def ext_pillar(minion_id, pillar, how):
            raise (SystemExit if how == "exit" else ValueError)("{SECRET}")
    """
    users_file(site, "pillar", "own", code)
    with pytest.raises(PillarError, match=f"ext_pillar '{next(iter(source))}'") as raised:
        pillar(site, source)
    assert cause in raised.value.detail
    assert SECRET not in str(raised.value)


def test_a_failing_source_stops_states(site):
    site.configure(ext_pillar=[{"cmd_yaml": "false"}])
    site.write("states/main.sls", f"{site.work}/made: file.directory")
    assert site.run("state.apply", "main").retcode
    assert not (site.work / "made").exists()


def test_file_tree_lays_the_host_over_its_nodegroups(site):
    site.configure(nodegroups={"web": "web*", "db": "db*"})
    for path in ("nodegroups/web/a", "nodegroups/web/b", "nodegroups/db/c", f"hosts/{ID}/b"):
        site.write(f"work/{path}", f"{path}\n")
    site.write(f"work/hosts/{ID}/keys/blob", b"\xff\0")
    assert pillar(site, {"file_tree": {"root_dir": str(site.work)}}, {"nodegroups": None}) == {
        "a": "nodegroups/web/a",
        "b": f"hosts/{ID}/b",
        "keys": {"blob": b"\xff\0"},
        "nodegroups": ["web"],
    }


def test_file_tree_templates(site):
    site.write(f"pillar/tree/hosts/{ID}/text", "I am {{ grains.id }}\n")
    site.write(f"pillar/tree/hosts/{ID}/data", "#!yaml\n[1]\n")
    options = {"root_dir": "tree", "template": True}
    data = pillar(site, {"file_tree": options}, pillarenv="base")
    assert data == {"text": f"I am {ID}", "data": [1]}
    with pytest.raises(PillarError):
        pillar(site, {"file_tree": options | {"renderer_blacklist": ["yaml"]}}, pillarenv="base")


def test_stack_stays_in_its_folder_and_explains_by_file(site):
    config = site.write("work/stack.cfg", "- a.yml\n- b.yml")
    site.write("work/a.yml", "l: [1]")
    site.write("work/b.yml", "l: [2]")
    assert pillar(site, {"stack": str(config)}) == {"l": [1, 2]}
    sources = explain_pillar(site.context(), "l")["sources"]
    assert [os.path.basename(each["source"]) for each in sources] == ["a.yml", "b.yml"]
    site.write("work/stack.cfg", "../conf/minion")
    with pytest.raises(PillarError, match=r"stack\.cfg"):
        pillar(site)


def commit(folder, branch, files):
    """Make a branch that holds these files."""
    with porcelain.open_repo_closing(folder) if folder.exists() else porcelain.init(folder) as repo:
        repo.refs.set_symbolic_ref(b"HEAD", f"refs/heads/{branch}".encode())
        for path, text in files.items():
            (folder / path).parent.mkdir(exist_ok=True)
            (folder / path).write_text(text)
        porcelain.add(repo, [str(folder / path) for path in files])
        return porcelain.commit(repo, b"Edit", author=b"A <a@b>", committer=b"A <a@b>").decode()


@pytest.fixture
def remote(site):
    folder = site.root / "remote"
    for branch in ("master", "dev", "qa"):
        commit(folder, branch, {"top.sls": "{{ saltenv }}: {'*': [a]}", "a.sls": f"at: {branch}"})
    return folder


def test_two_git_environments_read_at_once_keep_their_own_data(site, remote):
    site.configure(ext_pillar=[{"git": [f"__env__ {remote}"]}])
    envs = ["dev", "qa"] * 10
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda env: pillar(site, pillarenv=env), envs))
    assert results == [{"at": env} for env in envs]


def test_git_pillar_ref_types(site, remote):
    site.configure(git_pillar_ref_types=["tag"])
    with pytest.raises(PillarError, match="git"):
        pillar(site, {"git": [f"master {remote}"]})
    assert pillar(site, {"git": [{f"master {remote}": [{"ref_types": ["branch"]}]}]})["at"]


def test_git_pillar_proxy(site, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with socket.create_server(("127.0.0.1", 0)) as proxy, ThreadPoolExecutor() as threads:
        proxy.settimeout(60)
        address = f"127.0.0.1:{proxy.getsockname()[1]}"
        site.configure(git_pillar_proxy=address)
        failure = threads.submit(pillar, site, {"git": [f"master http://{address}/p.git"]})
        with proxy.accept()[0] as connection:
            # Only a proxy is sent the whole URL.
            assert connection.recv(999).decode().startswith(f"GET http://{address}/p.git/")
            connection.sendall(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")
        assert isinstance(failure.exception(), PillarError)


def test_git_branches_as_environments(site, remote):
    assert pillar(site, {"git": [f"__env__ {remote}"]}) == {"at": "master"}
    old = commit(remote, "dev", {"a.sls": "at: old"})
    commit(remote, "dev", {"a.sls": "at: new"})
    assert pillar(site, pillarenv="dev") == {"at": "new"}
    for name in ("typo", old):
        with pytest.raises(PillarError, match="no pillar environment"):
            pillar(site, pillarenv=name)
    with_fallback = {f"__env__ {remote}": [{"fallback": "qa"}]}
    assert pillar(site, {"git": [with_fallback]}, pillarenv="typo") == {"at": "qa"}
    fixed = {"git": [f"master {remote}", {f"qa {remote}": [{"env": "test"}]}]}
    assert pillar(site, fixed, pillarenv="base") == {"at": "master"}
    assert pillar(site, pillarenv="test") == {"at": "qa"}
    with pytest.raises(PillarError, match="no branch or tag 'main'"):
        pillar(site, {"git": [f"main {remote}"]})


def test_git_remotes_of_one_environment_see_each_other(site):
    main, library = site.root / "main", site.root / "library"
    commit(main, "master", {"p/top.sls": "base: {'*': [lib.a]}"})
    commit(library, "master", {"a.sls": "key: 1"})
    remotes = [{str(main): [{"root": "p"}]}, {f"master {library}": [{"mountpoint": "lib"}]}]
    assert pillar(site, {"git": remotes}) == {"key": 1}
    (source,) = explain_pillar(site.context(), "key")["sources"]
    assert source["source"].endswith("lib/a.sls")
    site.configure(git_pillar_includes=False)
    with pytest.raises(PillarError, match=r"lib\.a"):
        pillar(site)


@pytest.mark.system
def test_decrypted_values_are_listed_and_kept_out_of_explanations(site):
    keys = site.config_dir / "gpgkeys"
    keys.mkdir(0o700)
    gpg = [shutil.which("gpg"), "--homedir", keys, "--batch", "--quiet"]
    try:
        generate = ["--passphrase", "", "--quick-gen-key", "site", "future-default"]
        subprocess.run([*gpg, *generate], check=True)
        armour = subprocess.check_output([*gpg, "-ear", "site"], input=SECRET, text=True)
        site.write("pillar/top.sls", "base: {'*': [a]}")
        site.write("pillar/a.sls", json.dumps({"key": armour}))
        site.configure(ext_pillar=[{"gpg": {}}])
        compiled = compile_pillar(site.context())
        assert (compiled.data, compiled.secrets) == ({"key": SECRET}, [SECRET])
        assert explain_pillar(site.context(), "key")["value"] == "**********"
    finally:
        subprocess.run(["gpgconf", "--homedir", keys, "--kill", "gpg-agent"], check=False)


def test_master_tops_are_joined(site):
    classifier = site.write("enc.sh", """echo "classes: {common: , host-$1: }" """)
    code = """
        def top(opts, grains):
            return {"base": ["common", grains["role"]], "dev": [opts["id"]]}
    """
    users_file(site, "tops", "own", code)
    site.configure(grains={"role": "web"}, master_tops={"ext_nodes": f"sh {classifier}", "own": 1})
    assert tops_for(site.context()) == {"base": ["common", f"host-{ID}", "web"], "dev": [ID]}


@pytest.mark.parametrize("tops", [{"ext_nodes": "false"}, {"ext_nodes": "echo"}, {"nosuch": True}])
def test_a_failing_master_top_is_an_error(site, tops):
    site.configure(master_tops=tops)
    with pytest.raises(TreeError, match=next(iter(tops))):
        tops_for(site.context())
