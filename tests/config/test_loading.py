import os

import pytest

from saltern.config import load_master, load_minion
from saltern.config.identity import is_valid_id
from saltern.config.loading import ignored_key_warnings
from saltern.errors import ConfigError


@pytest.fixture
def folder(tmp_path):
    def write(**files):
        for name, text in files.items():
            path = tmp_path / name
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return str(tmp_path)

    return write


def test_defaults_are_salts(folder):
    config = load_master(folder())
    assert (config.ret_port, config.publish_port, config.timeout) == (4506, 4505, 5)
    assert (config.pki_dir, config.cachedir) == ("/etc/salt/pki/master", "/var/cache/salt/master")


def test_relative_trees_stay_where_they_were_at_start_up(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "pillar_roots: {base: [./pillar, /srv/x/]}\nfile_roots: {dev: f/*}\nrunner_dirs: [r]"
    config = load_master(folder(master=text))
    assert config.pillar_roots == {"base": [f"{tmp_path}/pillar", "/srv/x/"]}
    assert config.file_roots == {"dev": [f"{tmp_path}/f/*"]}
    assert config.runner_dirs == [f"{tmp_path}/r"]


def test_includes_merge_in_order_and_overrides_win(folder):
    files = {
        "minion": "id: 42\nmaster: a\ninclude: extra/*\ngrains: {a: 1}\nmaster_port: 1",
        "minion.d/2.conf": "master: c",
        "minion.d/1.conf": "master: b\ngrains: {b: 2}",
        "minion.d/3.conf.rpmsave": "master: d",
        "extra/loop": "include: ../minion\nlog_level: WARN\nuser:",
    }
    config = load_minion(folder(**files), master_port=9)
    assert (config.id, config.master, config.master_port) == ("42", "c", 9)
    assert (config.grains, config.log_level, config.user) == ({"a": 1, "b": 2}, "warning", None)


def test_root_dir_is_put_before_each_path_once(folder):
    config = load_master(folder(master="root_dir: /r\npki_dir: /r/pki\nlog_file: udp://host:514"))
    assert (config.pki_dir, config.sock_dir) == ("/r/pki", "/r/var/run/salt/master")
    assert config.extension_modules == "/r/var/cache/salt/master/extmods"
    assert config.log_file == "udp://host:514"


def test_files_as_windows_saves_them(folder):
    path = folder(minion=b"\xef\xbb\xbfmaster: a\r\n", minion_id=b"\xef\xbb\xbfweb1\r\n")
    assert (load_minion(path).master, load_minion(path).id) == ("a", "web1")


def test_an_id_from_the_host_name_is_kept(folder):
    path = folder(minion="append_domain: example.test")
    found = load_minion(path).id
    assert found.endswith(".example.test") and load_minion(folder(minion="")).id == found


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("ret_port: high", "ret_port: expected a whole number, got 'high'"),
        ("ret_port: 70000", "ret_port: expected a whole number <= 65535"),
        ("auto_accept: perhaps", "auto_accept: expected True or False"),
        ("log_level: loud", "log_level: expected one of all, "),
        ("file_roots: /srv", "file_roots: expected a mapping"),
        ("nodegroups: {a: 1}", "nodegroups: expected text or a list for each entry"),
        ("client_acl: {a: [b]}", "client_acl: this setting restricts access"),
        ("- a", "expected a mapping of settings"),
        ("a: [", ", line "),
        ("include: {a: b}", "include: expected a path"),
    ],
)
def test_a_bad_value_names_its_file(folder, text, words):
    path = folder(**{"master.d/site.conf": text})
    with pytest.raises(ConfigError) as raised:
        load_master(path)
    assert str(raised.value).startswith(f"{path}/master.d/site.conf") and words in str(raised.value)


def test_unreadable_files_and_missing_folders(tmp_path):
    os.symlink("gone", tmp_path / "master")
    with pytest.raises(ConfigError, match=r"Cannot read .*master"):
        load_master(str(tmp_path))
    with pytest.raises(ConfigError, match="does not exist"):
        load_master(f"{tmp_path}/absent")


def test_unknown_keys_get_a_warning_and_stay_readable(folder):
    config = load_master(folder(master="file_root: /srv\ntimeout: 1\nssl:"))
    assert "Did you mean 'file_roots'?" in ignored_key_warnings(config)[0]
    assert config.raw["file_root"] == "/srv"


def test_ids():
    assert all(map(is_valid_id, ["web1.example.test", "fe80::1", "münchen_1", "a" * 255]))
    assert not any(map(is_valid_id, ["", "..", "a/b", "a,b", "a*", "-a", "a\n", "a b", "a" * 256]))
