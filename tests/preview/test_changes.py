"""What a preview reports."""

import pytest

from saltern import output
from saltern.master.workers import preview
from saltern.preview.offsite import Host

MANAGED = "/etc/app: {file.managed: [source: 'salt://app.j2', template: jinja]}"
BOTH = ["web1", "web2"]


def only_change(result):
    (group,) = result["changed"]
    return {key: value for key, value in group.items() if key != "hosts"}


def test_added_removed_and_altered_states(review):
    review.write({"states/app.sls": "a: test.nop\nb: {cmd.run: [cwd: /a]}\nc: test.nop"})
    result = review.diff({"states/app.sls": "n: test.nop\nb: {cmd.run: [cwd: /b]}\nc: test.nop"})
    assert result["changed"] == [
        {
            "hosts": BOTH,
            "added": {"test: n": {"function": "test.nop", "name": "n", "sls": "app"}},
            "removed": ["test: a"],
            "altered": {"cmd: b": {"cwd": {"old": "/a", "new": "/b"}}},
        }
    ]


def test_a_new_order_is_a_change_and_a_comment_is_none(review):
    review.write({"states/app.sls": "a: test.nop\nb: test.nop\nc: test.nop"})
    moved = review.diff({"states/app.sls": "c: test.nop\na: test.nop\nb: test.nop"})
    assert only_change(moved) == {"reordered": ["test: c"]}
    same = review.diff({"states/app.sls": "# note\na: test.nop\nb: test.nop\nc: test.nop"})
    assert same["unchanged"] == BOTH


def test_hosts_are_grouped_by_the_lines_that_change(review):
    review.hosts.append(Host("web3", {"os": "Debian"}))
    review.write({"states/app.sls": MANAGED, "states/app.j2": "{{ grains.id }}\nport 80\n"})
    result = review.diff({"states/app.j2": "{{ grains.id }}\nport {{ grains.os }}\n"})
    assert [group["hosts"] for group in result["changed"]] == [["web1", "web3"], ["web2"]]
    diff = "@@ -1,2 +1,2 @@\n web1\n-port 80\n+port Debian\n"
    assert result["changed"][0]["files"] == {"/etc/app": diff}


@pytest.mark.parametrize(
    ("state", "path"),
    [
        ("file.managed: [source: ['salt://none', 'salt://d/f']]", "/x"),
        ("file.recurse: [source: 'salt://d', template: jinja]", "/x/f"),
        ("file.append: [source: 'salt://via']", "salt://via"),
        ("cmd.script: [source: 'salt://d/f']", "salt://d/f"),
        ("cron.file: [source: 'salt://via', template: jinja]", "salt://via"),
        ("own.thing: [settings: {from: 'salt://d'}]", "salt://d/f"),
    ],
)
def test_files_that_states_take_from_the_tree(review, state, path):
    files = {"states/d/f": "one\n", "states/via": "{% include 'd/f' %}\n"}
    review.write(files | {"states/app.sls": f"/x: {{{state}}}"})
    assert "-one\n+two\n" in only_change(review.diff({"states/d/f": "two\n"}))["files"][path]


@pytest.mark.parametrize("state", ["managed: [contents_pillar", "serialize: [dataset_pillar"])
def test_pillar_that_states_look_up(review, state):
    review.write({"states/app.sls": f"/x: {{file.{state}: port]}}"})
    (diff,) = only_change(review.diff({"pillar/app.sls": "port: 81"}))["files"].values()
    assert diff == "@@ -1 +1 @@\n-80\n+81\n"


def test_accumulated_text_reaches_its_template(review):
    sls = (
        MANAGED + "\na: {file.accumulated: [filename: /etc/app, text: %s, require_in: [/etc/app]]}"
    )
    review.write({"states/app.sls": sls % "one", "states/app.j2": "{{ accumulator.a[0] }}\n"})
    assert "+two" in only_change(review.diff({"states/app.sls": sls % "two"}))["files"]["/etc/app"]


@pytest.mark.parametrize(
    ("edits", "words"),
    [
        ({"states/app.j2": "\n{{ nothing.here }}"}, "app.j2, line 2"),
        ({"states/app.j2": None}, "the tree has no salt://app.j2"),
        ({"states/app.sls": "a:\n  test.nop:\n    - require: [b]"}, "app.sls, line 3"),
        ({"states/top.sls": "base: {'*': [gone]}"}, "No matching sls found for 'gone'"),
        ({"states/top.sls": "base: ["}, "top.sls, line"),
        ({"pillar/app.sls": "a: 1\nb: {{ nothing }}"}, "app.sls, line 2"),
    ],
)
def test_failures_name_their_place(review, edits, words):
    review.write({"states/app.sls": MANAGED, "states/app.j2": "port 80"})
    assert words in review.diff(edits)["failed"]["web1"]


def test_a_failure_that_is_not_new_says_so(review):
    review.write({"states/app.sls": "{{ broken }}"})
    assert review.diff({})["failed"]["web1"].endswith("It does not compile today either.")


def test_a_pillar_that_stays_the_same_needs_no_compile(review):
    review.write({"states/app.sls": "{{ salt.pkg.version('a') }}"})
    result = review.diff({"pillar/app.sls": "port: {{ 81 if grains.id == 'web2' else 80 }}"})
    assert (result["unchanged"], list(result["uncertain"])) == (["web1"], ["web2"])


def test_a_repair_is_a_change(review):
    review.write({"states/app.sls": "{{ broken }}"})
    assert "does not compile today" in only_change(review.diff({"states/app.sls": ""}))["note"]


@pytest.mark.parametrize(
    ("expression", "need"),
    [
        ("salt.pkg.version('a')", "pkg.version (app.sls, line 1)"),
        ("salt['pillar.get']('port', pillarenv='dev')", "pillar.items"),
        ("salt.config.get('x', 'sdb://a/b')", "sdb.get"),
        ("salt.config.get('db')", "the setting 'db'"),
        ("salt.cp.get_file_str('/etc/hostname')", "cp.get_file_str"),
        ("salt.slsutil.renderer('/etc/hostname')", "slsutil.renderer"),
        ("salt.mine_own.f()", "mine_own.f"),
        ("salt['renamed.f']()", "renamed.f"),
        ("9 | random_hash", "Jinja's random_hash"),
        ("[1, 2] | random", "Jinja's random"),
        ("[1, 2] | random_shuffle", "Jinja's random_shuffle"),
        ("lipsum()", "Jinja's lipsum"),
        ("None | strftime", "Jinja's strftime"),
        ("'sh' | which", "Jinja's which"),
        ("'localhost' | dns_check", "Jinja's dns_check"),
        ("'http://127.0.0.1:1' | http_query", "http.query"),
    ],
)
def test_what_only_the_host_knows(review, expression, need):
    review.hosts = [Host("web1", {}, {"db": "**********"})]
    review.write({"states/_modules/mine_own.py": "__virtualname__ = 'renamed'"})
    result = review.diff({"states/app.sls": f"{{% do {expression} %}}"})
    assert f"It needs {need}" in result["uncertain"]["web1"]


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("salt.config.get('site:rack')", 4),
        ("opts.cachedir", "/host/cache"),
        ("opts['__cli']", "salt-minion"),
        ("salt.config.get('user')", "ops"),
        ("salt.match.label('role:web')", True),
        ("salt.cp.get_file_str('salt://word')", "hello"),
        ("salt.slsutil.renderer('salt://word')", "hello"),
        ("[7] | random_shuffle(seed=1)", [7]),
    ],
)
def test_what_is_known_of_the_host(review, expression, value):
    settings = {"site": {"rack": 4}, "cachedir": "/host/cache", "master_port": "not a port"}
    review.hosts = [Host("web1", {"username": "ops"}, settings, {"role": "web"})]
    review.write({"states/word": "hello"})
    result = review.diff({"states/app.sls": f"idle: {{test.nop: [v: {{{{ {expression} }}}}]}}"})
    assert only_change(result) == {"altered": {"test: idle": {"v": {"new": value}}}}


def test_master_tops_and_nodegroups_choose_states(review):
    review.write({"nodes.sh": "[ $1 = web1 ] && echo 'classes: [extra]'; true"})
    review.write({"states/extra.sls": "", "states/top.sls": "base: {N@second: [other]}"})
    review.write({"states/other.sls": ""})
    review.settings = {
        "master_tops": {"ext_nodes": f"sh {review.root}/nodes.sh"},
        "nodegroups": {"second": "L@web2"},
    }
    assert review.diff({"states/extra.sls": "a: test.nop"})["unchanged"] == ["web2"]
    assert review.diff({"states/other.sls": "a: test.nop"})["unchanged"] == ["web1"]


def test_changed_python_is_reported(review):
    assert only_change(review.diff({"states/_states/a.py": ""})) == {"modules": ["_states/a.py"]}
    assert "_grains/a.py" in review.diff({"states/_grains/a.py": ""})["uncertain"]["web1"]


def test_hosts_that_a_change_cannot_reach_are_not_compiled(review, monkeypatch):
    compiled, real = [], preview.compile_host
    monkeypatch.setattr(
        preview, "compile_host", lambda ctx, top: compiled.append(ctx.config.id) or real(ctx, top)
    )
    review.hosts.append(Host("web3", {"os": "Debian"}))
    sls = "/x: {file.managed: [source: 'salt://{{ grains.os }}']}"
    review.write({"states/app.sls": sls, "states/Debian": "a", "states/Alpine": "a"})
    first = review.diff({"states/Alpine": "b"})
    assert (first["unchanged"], compiled) == (["web1", "web3"], ["web1", "web2", "web2"])
    compiled.clear()
    assert (review.diff({"states/Alpine": "b"}), compiled) == (first, [])
    assert "+c" in only_change(review.diff({"states/Alpine": "c"}))["files"]["/x"]
    assert set(compiled) == {"web2"}


def test_text_and_markdown(review):
    review.write({"states/app.sls": MANAGED, "states/app.j2": "a\n"})
    broken = "{{ nothing if grains.id == 'web2' else '' }}```\x1b[2J\n"
    result = review.diff({"states/app.j2": broken, "states/app.sls": MANAGED + "\nn: test.nop"})
    text, markdown = (
        output.render(result, name, output.Style()) for name in ("preview", "markdown")
    )
    assert text.startswith("Changed (1 host): web1\n  + test: n\n")
    assert text.endswith("\n\n1 changed, 0 unchanged, 1 failed, 0 uncertain")
    assert "Failed (1 host): web2" in text
    assert "\x1b" not in text + markdown
    assert "````diff\n+ test: n" in markdown
    assert output.render({"a": 1}, "markdown", output.Style()) == "```\na:\n    1\n```"
