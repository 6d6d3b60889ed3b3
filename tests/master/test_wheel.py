"""The wheel functions for settings and roots."""

import pytest

from saltern.config import load_master
from saltern.master.workers.node import MasterNode
from saltern.messages.jobs import Job, new_jid
from saltern.secrecy import MASK


@pytest.fixture
def run(tmp_path):
    roots = f"{{base: [{tmp_path}/one, {tmp_path}/two]}}"
    (tmp_path / "master").write_text(
        f"root_dir: {tmp_path}\nfile_roots: {roots}\npillar_roots: {roots}\n"
        "nodegroups: {web: 'web*'}\nsaltgui_hide_jobs: [test.ping]\n"
        "sharedsecret: hunter2\nauth.ldap.bindpw: hunter2\nauth.oidc.client_secret: hunter2\n"
        "chat.hook: hunter2\ngitfs_password: hunter2\nroster_defaults: {passwd: hunter2}\n"
        "master_tops: {ext_nodes: 'classify hunter2'}\n"
        "ext_pillar: [{cmd_yaml: 'fetch hunter2'}]\n"
    )
    node = MasterNode(load_master(str(tmp_path)))
    return lambda name, *args, **kwargs: node.run(Job(name, list(args), kwargs, new_jid())).value


def test_settings_come_without_secrets(run):
    values = run("config.values")
    assert (values["nodegroups"], values["saltgui_hide_jobs"]) == ({"web": "web*"}, ["test.ping"])
    assert (values["ret_port"], values["sharedsecret"]) == (4506, MASK)
    assert "hunter2" not in repr(values)


@pytest.mark.parametrize("kind", ["file_roots", "pillar_roots"])
def test_files_are_written_found_read_and_listed(run, tmp_path, kind):
    file = f"{tmp_path}/two/web/init.sls"
    assert run(f"{kind}.write", "a: é\n", "web/init.sls", index=1) == f"Wrote data to file {file}"
    (tmp_path / "two/blob").write_bytes(b"\xff")
    assert run(f"{kind}.read", "web/init.sls") == [{file: "a: é\n"}]
    assert run(f"{kind}.find", "web/init.sls") == [{file: "txt"}]
    assert run(f"{kind}.find", "blob") == [{f"{tmp_path}/two/blob": "bin"}]
    listing = {f"{tmp_path}/two": {"web": {"init.sls": "f"}, "blob": "f"}}
    assert run(f"{kind}.list_env") == listing
    assert run(f"{kind}.list_roots") == {"base": [listing]}


@pytest.mark.parametrize("path", ["../master", "link", "ROOT/master"])
def test_no_path_leads_out_of_a_root(run, tmp_path, path):
    (tmp_path / "one").mkdir()
    (tmp_path / "one/link").symlink_to("../master")
    path = path.replace("ROOT", str(tmp_path))
    assert run("file_roots.read", path) == []
    assert "is not a relative path inside" in run("file_roots.write", "x", path)
    assert "root_dir" in (tmp_path / "master").read_text()
