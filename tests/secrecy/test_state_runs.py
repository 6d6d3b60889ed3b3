"""What a state run shows its caller, and what it leaves in history and in the log."""

import json
import stat
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from saltern import logs
from saltern.engine.withholding import WITHHELD
from saltern.messages.codec import pack
from saltern.messages.jobs import Job, new_jid
from saltern.minion.jobs.execution import execute
from saltern.minion.jobs.inline import Inline
from saltern.secrecy import MASK

SECRET = "correct-horse-battery"
PILLAR = {"db": {"user": "root", "port": 5432, "password": SECRET}, "pass": "ab1", "token": 1}


@pytest.fixture
def run(site):
    """Gives a job's answer, and the value that is stored of it."""
    site.write("pillar/top.sls", "base: {'*': [app]}")
    site.write("pillar/app.sls", json.dumps(PILLAR))
    site.write("work/conf", "old=earlier-secret\n")

    def run(function, *args, **kwargs):
        done = execute(site.context().node, Job(function, list(args), kwargs, new_jid()))
        return done.shown.value, done.result.shown()

    return run


def apply(site, run, sls, **kwargs):
    site.write("states/main.sls", sls)
    return [next(iter(value.values())) for value in run("state.apply", "main", **kwargs)]


def manage(site, run, template):
    site.write("states/conf.j2", template)
    sls = "@WORK@/conf: {file.managed: [source: salt://conf.j2, template: jinja]}"
    return [result["changes"]["diff"] for result in apply(site, run, sls)]


@pytest.mark.parametrize(
    "expression",
    [
        "pillar.db.password | sha256",
        "pillar['db']['password'] | reverse",
        "pillar.db.get('password') | upper",
        "salt['pillar.get']('db:password')[1:]",
        "salt.pillar.get('db').password | length",
        "pillar.db.values() | map('upper') | join",
        "pillar.db | json | base64_encode",
        "pillar.pass",
    ],
)
def test_a_template_that_reads_a_secret_keeps_no_diff(site, run, expression):
    shown, kept = manage(site, run, f"{{{{ {expression} }}}}\n")
    assert "-old=earlier-secret" in shown and kept == WITHHELD


def test_a_template_that_reads_only_its_neighbours_keeps_its_diff(site, run):
    shown, kept = manage(site, run, "{{ pillar.db.user }}:{{ salt.pillar.get('db').port }} 1\n")
    assert "+root:5432 1" in kept and kept == shown


def test_the_diff_that_takes_the_last_secret_out_is_not_kept_either(site, run):
    manage(site, run, "{{ pillar.db.password | reverse }}\n")
    assert manage(site, run, "none\n")[1] == WITHHELD
    assert "+other" in manage(site, run, "other\n")[1]


@pytest.mark.parametrize("dry_run", [False, True])
@pytest.mark.parametrize(
    "declaration",
    [
        "file.managed: [contents: 'X']",
        "file.managed: [contents: 'X', parallel: true]",
        "file.managed: [contents_pillar: pass]",
        "file.managed: [contents: '{{ '{{ a }}' }}', template: jinja, context: {a: 'X'}]",
        "file.serialize: [dataset_pillar: db, serializer: json]",
        "file.replace: [pattern: 'old=.*', repl: 'X']",
        "file.line: [match: old, mode: replace, content: 'X']",
        "file.keyvalue: [key: old, value: 'X']",
        "file.append: [text: 'X']",
        "file.prepend: [text: 'X']",
        "file.blockreplace: [content: 'X', append_if_not_found: true]",
        "ini.options_present: [sections: {old: 'X'}]",
    ],
)
def test_each_way_to_write_a_secret_keeps_no_diff(site, run, declaration, dry_run):
    body = declaration.replace("X", "{{ pillar.db.password | reverse }}")
    shown, kept = apply(site, run, f"@WORK@/conf: {{{body}}}", test=dry_run)
    assert shown["result"] is not False and WITHHELD not in str(shown)
    predicts_no_changes = dry_run and declaration.startswith("ini.")  # as in Salt
    assert kept["changes"] == ({} if predicts_no_changes else {"diff": WITHHELD})
    assert "earlier" not in str(kept) and SECRET[::-1] not in str(kept)


def test_a_folder_of_templates_keeps_no_diff(site, run):
    site.write("states/folder/conf", "{{ pillar.db.password | reverse }}\n")
    _, kept = apply(site, run, "@WORK@: {file.recurse: [source: salt://folder, template: jinja]}")
    assert kept["changes"] == {f"{site.work}/conf": {"diff": WITHHELD}}


def test_literal_content_beside_a_secret_keeps_its_diff(site, run):
    sls = "{% set x = pillar.db.password %}@WORK@/conf: {file.managed: [contents: public]}"
    assert "+public" in apply(site, run, sls)[1]["changes"]["diff"]


@pytest.mark.parametrize(
    "sls",
    [
        "a:\n  test.nop:\n    - login: X\n   - b: c\n",
        "a: *X\n",
        "{{ 'a' }}:\n  test.nop:\n    - login: X\n    - require: [nothing]\n",
        "{% load_yaml as a %}b: [X{% endload %}",
    ],
)
def test_an_error_quotes_no_line_that_used_a_secret(site, run, sls):
    site.write("states/main.sls", sls.replace("X", "{{ pillar.db.password | reverse }}"))
    for problems in run("state.apply", "main"):
        assert "line " in problems[0] and SECRET[::-1][:10] not in problems[0]


def test_a_pillar_file_that_does_not_load_is_quoted_without_secrets(site, run):
    site.configure(pillar_safe_render_error=False)
    site.write("pillar/app.sls", f"private_key: |\n  {SECRET}\npassword: *{SECRET}\nport: 80\n")
    ((problem,), _) = run("pillar.items")
    assert "port: 80" in problem and "horse" not in problem


def test_short_values_are_masked_only_under_their_own_keys(run):
    hidden = {"db": PILLAR["db"] | {"password": MASK}, "pass": MASK, "token": MASK}
    assert run("pillar.items") == (PILLAR, hidden)
    assert run("pillar.get", "pass") == ("ab1", MASK)
    assert run("pillar.get", "db:user") == ("root", "root")


def test_a_secret_store_s_values_are_secret(site, run):
    store = site.write("store.yaml", "login: from-the-store")
    site.configure(store={"driver": "yaml", "files": [str(store)]})
    sls = "a: {test.show_notification: [text: {{ salt['sdb.get']('sdb://store/login') }}]}"
    assert [result["comment"] for result in apply(site, run, sls)] == ["from-the-store", MASK]


def test_no_log_hides_names_and_keeps_output_out_of_the_log(site, run):
    site.write(
        "states/main.sls",
        """
        login: {cmd.run: [names: [echo hidden-1; false, echo hidden-2], no_log: true]}
        echo hidden-3; false: {cmd.run: [no_log: true]}
        after: {cmd.run: [name: 'true', require: ['echo hidden-3; false']]}
        loud: {cmd.run: [name: echo visible; false]}
        """,
    )
    log = site.root / "log"
    logs.configure([logs.Sink("debug", "%(message)s", "", str(log))])
    try:
        shown, kept = run("state.apply", "main")
        logs.flush()
    finally:
        logs.configure([logs.Sink("warning", "%(message)s", "")])
    assert len(shown) == 5 and f"cmd_|-login_|-{MASK}_|-run" in shown
    assert "visible" in log.read_text() and "hidden" not in f"{shown}{kept}{log.read_text()}"


@pytest.mark.parametrize("exists", [False, True])
def test_an_output_file_is_private(site, run, exists):
    file = site.work / "answer"
    if exists:
        site.write("work/answer", "a longer text " * 9).chmod(0o666)
    command = [Path(sys.executable).with_name("salt-call"), "-c", site.config_dir, "--out=txt"]
    subprocess.run([*command, f"--out-file={file}", "pillar.get", "db:password"], check=True)
    assert (file.read_text(), stat.S_IMODE(file.stat().st_mode)) == (f"local: {SECRET}\n", 0o600)


def test_what_a_module_for_a_secret_store_gives_is_secret(site, run):
    site.write("states/_modules/vault.py", "def read(path): return {'login': 'from-the-vault'}")
    site.call("saltutil.sync_modules")
    sls = "a: {test.show_notification: [text: {{ salt['vault.read']('db').login }}]}"
    assert [result["comment"] for result in apply(site, run, sls)] == ["from-the-vault", MASK]
    assert run("vault.read", "db") == ({"login": "from-the-vault"}, {"login": MASK})


@pytest.mark.parametrize(
    "call",
    [
        "config.option mysql.pass",
        "grains.get db_password",
        "grains.item db_password",
        "grains.items",
        "environ.get DB_PASSWORD",
        "environ.items",
        "test.get_opts",
    ],
)
def test_no_lookup_keeps_a_value_under_a_secret_key(site, run, monkeypatch, call):
    site.configure(grains={"db_password": "not-in-pillar"}, **{"mysql.pass": "not-in-pillar"})
    monkeypatch.setenv("DB_PASSWORD", "not-in-pillar")
    shown, kept = run(*call.split())
    assert "not-in-pillar" in str(shown) and "not-in-pillar" not in str(kept)


@pytest.mark.parametrize(
    "expression",
    [
        "salt['config.get']('mysql.pass') | reverse",
        "salt['config.option']('mysql.pass') | reverse",
        "salt['config.get']('app:token') | reverse",
        "salt['config.get']('app').token | reverse",
    ],
)
def test_a_template_that_reads_a_secret_setting_keeps_no_diff(site, run, expression):
    site.configure(app={"token": "from-the-config"}, **{"mysql.pass": "from-the-config"})
    shown, kept = manage(site, run, f"{{{{ {expression} }}}}\n")
    assert "+gifnoc-eht-morf" in shown and kept == WITHHELD


def test_a_misspelt_no_log_keeps_the_name_out_of_history(site, run):
    site.write("states/main.sls", "login: {cmd.run: [name: mysql -phidden, nolog: true]}")
    _, kept = run("state.apply", "main")
    assert "Did you mean 'no_log'?" in str(kept) and "hidden" not in str(kept)


@pytest.mark.parametrize(
    "value",
    [
        "-----BEGIN EC PRIVATE KEY-----\nMHcCAQEEhidden\n-----END EC PRIVATE KEY-----\n",
        "postgres://app:hidden-42@db.example.test/app",
        "redis://:hidden-42@localhost:6379",
    ],
)
def test_a_private_key_or_a_url_s_password_is_secret_under_any_key(site, run, value):
    site.write("pillar/app.sls", json.dumps({"app": [{"key": value}]}))
    shown, kept = run("pillar.items")
    assert shown == {"app": [{"key": value}]} and "hidden" not in str(kept)
    assert manage(site, run, "{{ pillar.app[0].key }}\n")[1] == WITHHELD


def test_other_urls_and_certificates_are_no_secrets(site, run):
    public = [
        "ssh://git@example.test:2222/app.git",
        "https://example.test:8443/ada@example.test",
        "amqp://app:${PASSWORD}@localhost",
        "-----BEGIN CERTIFICATE-----\nMIIBszCCAVmg\n-----END CERTIFICATE-----\n",
    ]
    site.write("pillar/app.sls", json.dumps({"app": public}))
    assert run("pillar.get", "app") == (public, public)


def test_a_listing_of_schedules_in_yaml_keeps_no_secret(site, run):
    entry = {"function": "test.arg", "kwargs": {"password": "hidden-42"}}
    site.configure(schedule={"renew_token": entry})
    shown, kept = run("schedule.list", offline=True)
    assert "hidden-42" in shown and kept == shown.replace("hidden-42", MASK)


def test_a_listing_of_beacons_in_yaml_keeps_no_secret(run, monkeypatch):
    found = SimpleNamespace(pillar={}, own={"bot": [{"token": "hidden-42"}, {"interval": 600}]})
    monkeypatch.setattr("saltern.modules.beacons.managing._settings", lambda ctx: found)
    shown, kept = run("beacons.list")
    assert "hidden-42" in shown and kept == shown.replace("hidden-42", MASK)


def test_a_secret_grain_is_not_answered_in_the_minion_s_own_process(site):
    inline, grains = Inline(site.context().config), pack({"role": "db", "db_password": SECRET})
    assert inline.run(Job("grains.get", ["role"], {}, new_jid()), grains).shown() == "db"
    assert inline.run(Job("grains.get", ["db_password"], {}, new_jid()), grains) is None
    assert inline.run(Job("grains.items", [], {}, new_jid()), grains) is None
