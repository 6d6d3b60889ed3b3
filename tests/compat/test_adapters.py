"""The `salt.*` names that published extensions import, used from a module as they use them."""

import os
import subprocess
from textwrap import dedent, indent

import pytest

from saltern.errors import CommandError


@pytest.fixture
def run(site):
    """Run statements as the body of a user's function."""
    site.configure(module_dirs=[str(site.root / "own")])

    def run_body(body):
        head = "import copy, logging, os, salt\ndef f():\n"
        site.write("own/modules/m.py", head + indent(dedent(body), "    "))
        return site.call("m.f")

    return run_body


@pytest.mark.parametrize(
    ("expression", "wanted"),
    [
        ("copy.deepcopy(salt.defaults.NOT_SET) is salt.defaults.NOT_SET", True),
        ("salt.utils.beacons.list_to_dict([{'a': 1}, {'b': 2}])", {"a": 1, "b": 2}),
        ("list(salt.utils.itertools.split('a\\n\\nb\\n', '\\n'))", ["a", "", "b"]),
        ("list(salt.utils.itertools.split(' a  b '))", ["a", "b"]),
        ("salt.utils.dateutils.strftime('2024-02-29 10:00', '%d.%m')", "29.02"),
        ("salt.payload.loads(salt.payload.dumps({'a': [b'x']}))", {"a": [b"x"]}),
        ("list(salt.utils.oset.OrderedSet('bab') | {'c'})", ["b", "a", "c"]),
        ("[*map(salt.utils.network.is_subnet, ['10.0.0.0/8', '10.0.0.1'])]", [True, False]),
        ("salt.utils.event.tagify(['a', 1], 'job')", "salt/job/a/1"),
        ("salt.utils.sdb.sdb_get('plain', __opts__, strict=True)", "plain"),
        ("salt.utils.state.check_result({'a': {'result': None}})", True),
        ("salt.utils.state.check_result({'m': {'a': {'result': False}}})", False),
        ("salt.utils.resources.pillar_resources_tree(__opts__)", {}),
        ("salt.exceptions.get_error_message(KeyError('k'))", "k"),
        ("salt.utils.fsutils._is_device('/dev/null')", False),
        (
            r"salt.utils.fsutils._blkid_output('DEVNAME=/d\nLABEL=a\\ b\nTYPE=xfs\n\nDEVNAME=/e')",
            {"/d": {"label": "a b", "type": "xfs"}},
        ),
        (
            "salt.utils.jid.format_jid_instance_ext('20240229100000000001', {})['StartTime']",
            "2024, Feb 29 10:00:00.000001",
        ),
    ],
)
def test_plain_helpers(run, expression, wanted):
    assert run(f"return {expression}") == wanted


def test_frozen_data_cannot_be_changed_but_its_copy_can(run):
    frozen = "frozen = salt.utils.immutabletypes.freeze({'a': [1]})\n"
    assert run(frozen + "own = copy.deepcopy(frozen)\nown['a'].append(2)\nreturn own") == {
        "a": [1, 2]
    }
    with pytest.raises(CommandError, match="item assignment"):
        run(frozen + "frozen['a'][0] = 2")


def test_the_cache_outlives_a_job_and_is_private(site, run):
    cache = "cache = salt.cache.factory(__opts__)\n"
    run(cache + "cache.store('a/b', 'k', {'v': 1})\ncache.store('a', 'old', 1, expires=-1)")
    (file,) = site.root.rglob("k.msgpack")
    assert file.stat().st_mode & 0o777 == 0o600
    reads = "return cache.fetch('a/b', 'k'), cache.fetch('a', 'old'), cache.list('a/b')"
    assert run(cache + reads) == ({"v": 1}, {}, ["k"])
    remembered = cache + "return cache.cache('a/b', 'k', lambda expire: 'new', expire=60)"
    assert run(remembered) == {"v": 1}
    os.utime(file, (1, 1))
    assert run(remembered) == "new"
    file.write_bytes(b"\xc1")
    assert run(cache + "return cache.contains('a/b', 'k'), cache.contains('a/b')") == (False, True)
    assert run(cache + "return cache.flush('a'), cache.flush('a')") == (True, False)
    with pytest.raises(CommandError, match="not a valid name"):
        run(cache + "cache.flush('minions/../..')")


def test_templates_render_with_the_minions_data(site, run):
    render = "return salt.utils.templates.TEMPLATE_REGISTRY['jinja']({!r}, from_str=True, {})"
    options = "to_str=True, grains=__grains__, salt=__salt__, context={'n': 2}"
    text = "{{ grains.id }} {{ salt['test.echo']('a') * n }}"
    wanted = {"result": True, "data": f"{site.call('grains.get', 'id')} aa"}
    assert run(render.format(text, options)) == wanted
    failed = run(render.format("{{ nothing }}", options))
    assert not failed["result"]
    assert "nothing" in failed["data"]


def test_the_file_client_reads_the_tree(site, run):
    site.write("states/a/b.txt", "text")
    client = "client = salt.fileclient.get_file_client(__opts__)\n"
    reads = "return client.file_list(), open(client.cache_file('salt://a/b.txt')).read()"
    assert run(client + reads) == (["a/b.txt"], "text")


def test_a_lock_is_held_once_and_a_new_file_is_private(site, run):
    body = """
        salt.utils.atomicfile.safe_atomic_write('@WORK@/f', 'text')
        lock = salt.utils.files.wait_lock
        with lock('@WORK@/f'), lock('@WORK@/f', timeout=0):
            pass
    """
    with pytest.raises(CommandError, match="Cannot take the lock"):
        run(body)
    assert [(f.name, f.stat().st_mode & 0o777) for f in site.work.iterdir()] == [("f", 0o600)]


def test_globals_are_injected_for_a_while(run):
    body = """
        with salt.utils.context.func_globals_inject(f, added=1):
            inside = added
        return inside, 'added' in globals()
    """
    assert run(body) == (1, False)


def test_loggers_have_salts_levels(run, caplog):
    caplog.set_level(1)
    run("logging.getLogger(__name__).trace('seen %s', 1, exc_info_on_loglevel=logging.DEBUG)")
    assert "seen 1" in caplog.text


def test_an_rsa_signature_is_one_that_openssl_accepts(site, run):
    key = site.call("x509.create_private_key")
    site.write("work/key", key)
    public = site.write("work/public", site.call("x509.get_public_key", key))
    signature = run("return salt.crypt.sign_message('@WORK@/key', 'text')")
    check = ["openssl", "dgst", "-sha1", "-verify", public, "-signature"]
    subprocess.run([*check, site.write("work/signature", signature)], input=b"text", check=True)
    verify = f"lambda text: salt.crypt.verify_signature('@WORK@/public', text, {signature!r})"
    assert run(f"return [*map({verify}, ['text', 'other'])]") == [True, False]


@pytest.mark.parametrize("algo", ["rsa", "ec", "ed25519"])
def test_a_certificate_is_matched_with_its_key(site, run, algo):
    own, other = (site.call("x509.create_private_key", each) for each in (algo, "ec"))
    certificate = site.call("x509.create_certificate", signing_private_key=own, CN="ca")
    body = f"""
        x = salt.utils.x509
        found, encoding, chain, _ = x.load_cert({certificate!r}, get_encoding=True)
        keys = [x.load_privkey(each) for each in {[own, other]!r}]
        signed = [x.verify_signature(found, key.public_key()) for key in keys]
        return encoding, chain, signed, [x.is_pair(found.public_key(), key) for key in keys]
    """
    assert run(body) == ("pem", [], [True, False], [True, False])


def test_a_minion_gets_only_its_own_pillar(site, run):
    site.write("pillar/top.sls", "base: {'*': [p]}")
    site.write("pillar/p.sls", "a: 1")
    get = "return salt.pillar.get_pillar(__opts__, __grains__, {}).compile_pillar()"
    assert run(get.format("__opts__['id']")) == {"a": 1}
    with pytest.raises(CommandError, match="Only a master"):
        run(get.format("'other'"))
