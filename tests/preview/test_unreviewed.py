"""A proposal runs nothing on the master, and shows no secret."""

import json

import pytest

from saltern.render.gpg import Decrypter

SECRET = "tr0ub4dor-and-3"
MANAGED = "/etc/app: {file.managed: [source: 'salt://app.j2', template: jinja]}"
MESSAGE = "-----BEGIN PGP MESSAGE-----%s-----END PGP MESSAGE-----"


def shows_no_secret(result):
    text = json.dumps(result)
    return not any(form in text for form in (SECRET, SECRET[::-1], SECRET.upper()))


@pytest.mark.parametrize(
    "edits",
    [
        {"states/app.sls": "#!py\nopen('MARK', 'w')"},
        {"states/app.sls": "/x: {file.managed: [contents: \"open('MARK', 'w')\", template: py]}"},
        {"states/app.sls": '{{ salt.slsutil.renderer(string=\'#!py\\nopen("MARK", "w")\') }}'},
        {"states/app.sls": "{{ salt['a.b']() }}", "states/_modules/a.py": "open('MARK', 'w')"},
        {"states/top.sls": "{{ salt.file.touch('MARK') }}"},
        {"states/app.sls": "#!mako|yaml\n<%! open('MARK', 'w') %>"},
        {"states/app.sls": "#!stateconf yaml . mako\n${open('MARK', 'w')}"},
        {
            "states/app.sls": MANAGED.replace("jinja", "mako"),
            "states/app.j2": "${open('MARK', 'w')}",
        },
        {"states/app.sls": "#!pyobjects\nopen('MARK', 'w')"},
        {"states/app.sls": "#!own\na", "states/_renderers/own.py": "open('MARK', 'w')"},
        {"states/_renderers/yaml.py": "open('MARK', 'w')"},
        {"pillar/app.sls": "#!mako|yaml\na: ${open('MARK', 'w')}"},
        {"pillar/app.sls": "#!pyobjects\nopen('MARK', 'w')"},
        {"pillar/app.sls": "#!py\nopen('MARK', 'w')"},
        {"pillar/app.sls": "a: {{ salt.cmd.run('touch MARK') }}"},
    ],
)
def test_nothing_of_it_runs(review, edits):
    mark = review.root / "mark"
    result = review.diff({path: text.replace("MARK", str(mark)) for path, text in edits.items()})
    assert (list(result["uncertain"]), mark.exists()) == (["web1", "web2"], False)


def test_the_sandbox_holds(review):
    result = review.diff({"states/app.sls": "{{ grains._listeners }}"})
    assert "the sandbox refuses" in result["failed"]["web1"]


@pytest.mark.parametrize(
    "edits",
    [
        {"states/app.j2": "{{ pillar.password }}"},
        {"states/app.j2": "{{ pillar.password | reverse }}"},
        {"states/app.j2": "{{ pillar | json | upper }}"},
        {"states/app.j2": "{{ raise(pillar.password | upper) }}"},
        {"states/app.j2": "{{ raise(pillar.password | upper) if '3' in pillar.password else 1 }}"},
        {"states/app.sls": "{{ pillar.password | reverse }}: test.nop"},
        {"states/top.sls": "base: {'*': [{{ pillar.password | upper }}]}"},
        {"pillar/app.sls": f"port: {SECRET}"},
        {"pillar/app.sls": "port: {{ opts['nacl.config'] | json | upper }}"},
        {"pillar/app.sls": "port: {{ opts.sharedsecret | upper }}"},
        {"pillar/app.sls": "{% import_yaml 'private.sls' as p %}port: {{ p.password | upper }}"},
        {"pillar/app.sls": "{% import_yaml 'other.sls' as p %}port: {{ p.token[6:] | upper }}"},
    ],
)
def test_no_secret_is_shown_in_any_form(review, edits):
    roots = [str(review.root / name) for name in ("pillar", "private")]
    review.settings = {"pillar_roots": {"base": roots}, "sharedsecret": SECRET}
    review.settings["nacl.config"] = {"sk": SECRET[::-1]}
    review.write({"states/app.sls": MANAGED, "states/app.j2": "{{ pillar.port }}"})
    review.write({"pillar/top.sls": "base: {'*': [app, private]}"})
    review.write({"private/private.sls": f"password: {SECRET}"})
    review.write({"private/other.sls": f"token: other-{SECRET}"})
    result = review.diff(edits)
    assert not result["unchanged"]
    assert shows_no_secret(result)


def test_a_branch_on_a_secret_counts_but_is_not_spelled_out(review):
    review.write({"pillar/app.sls": f"password: {SECRET}"})
    sls = "idle: {test.nop: [{% for c in pillar.password if c.islower() %}{{ c }}: 1,{% endfor %}]}"
    (group,) = review.diff({"states/app.sls": sls})["changed"]
    assert "value of a secret" in group["note"]
    assert "b" not in group["altered"]["test: idle"]


def test_a_rotated_secret_shows_where_it_lands(review):
    review.write({"states/app.sls": MANAGED, "states/app.j2": "pw {{ pillar.password }}\n"})
    review.write({"pillar/app.sls": f"password: {SECRET}"})
    result = review.diff({"pillar/app.sls": f"password: {SECRET}-and-more"})
    diff = "@@ -1 +1 @@\n-pw **********\n+pw **********\n"
    assert result["changed"] == [{"hosts": ["web1", "web2"], "files": {"/etc/app": diff}}]


def test_show_changes_and_literal_passwords(review):
    sls = (
        "/x: {file.managed: [contents: %s, show_changes: false]}\nu: {user.present: [password: %s]}"
    )
    review.write({"states/app.sls": sls % ("a", "old")})
    result = review.diff({"states/app.sls": sls % (SECRET.upper(), SECRET)})
    assert result["changed"][0]["files"] == {"/x": "<show_changes=False>"}
    assert shows_no_secret(result)


def test_only_todays_messages_are_decrypted(review, monkeypatch):
    opened = set()

    def decrypt(self, message):
        opened.add(message.decode())
        self._source.ctx.secrets.add_decrypted(SECRET)
        return SECRET.encode()

    monkeypatch.setattr(Decrypter, "_open", decrypt)
    pillar = "#!yaml|gpg\nword: '%s'\nport: %s"
    review.write({"pillar/app.sls": pillar % (MESSAGE % "a", 80), "states/app.sls": MANAGED})
    review.write({"states/app.j2": "{{ pillar.word }}\n{{ pillar.port }}\n"})
    (kept,) = review.diff({"pillar/app.sls": pillar % (MESSAGE % "a", 81)})["changed"]
    assert kept["files"]["/etc/app"].endswith(" **********\n-80\n+81\n")
    (new,) = review.diff({"pillar/app.sls": pillar % (MESSAGE % "b", 80)})["changed"]
    assert new["files"]["/etc/app"].endswith("-**********\n+**********\n 80\n")
    assert opened == {MESSAGE % "a"}


def test_todays_commands_run_once_and_answer_for_the_proposal(review):
    log = review.root / "log"
    review.write({"source.sh": f"echo ran >> {log}; echo 'colour: red'"})
    review.settings = {"ext_pillar": [{"cmd_yaml": f"sh {review.root}/source.sh"}]}
    review.write({"states/app.sls": MANAGED, "states/app.j2": "{{ pillar.colour ~ pillar.port }}"})
    (group,) = review.diff({"pillar/app.sls": "port: 81"})["changed"]
    assert "+red81" in group["files"]["/etc/app"]
    assert log.read_text().count("ran") == len(review.hosts)


@pytest.mark.parametrize("target", ["../../key", "../../pillar/app.sls", ".git/config"])
def test_a_link_does_not_lead_out_of_it(review, target):
    review.write({"key": SECRET, "pillar/app.sls": f"# {SECRET}"})
    proposal = review.propose({"states/app.sls": MANAGED, "states/.git/config": SECRET})
    (review.root / "new/states/app.j2").symlink_to(target)
    assert "the tree has no salt://app.j2" in review.compare(**proposal)["failed"]["web1"]


def test_a_link_that_today_has_too_is_followed(review):
    review.write({"formula/init.sls": "idle: test.nop", "states/app.sls": None})
    (review.root / "states/app").symlink_to(review.root / "formula")
    assert review.diff({})["unchanged"] == ["web1", "web2"]
