"""Verdicts on one host, given what Salt answered, and the report on many."""

import json

import pytest

from saltern.config import load_master, load_minion
from saltern.errors import ArgumentError
from saltern.migration.compare import report
from saltern.migration.compare.judging import Judge
from saltern.migration.compare.records import Call, Compiled, Outcome, Rendered, Verdict
from saltern.migration.compare.salt_library import SaltLibrary
from saltern.migration.compare.saltern_side import SalternSide
from saltern.migration.findings import Finding
from saltern.migration.inputs import read_answers, read_grains

SECRET = "correct-horse-battery"


def low(function, name, **arguments):
    module, fun = function.split(".")
    place = {"__id__": name, "__sls__": "a", "__env__": "base"}
    return {"state": module, "fun": fun, "name": name, "order": 10000, **place, **arguments}


@pytest.fixture
def judge(site):
    site.write("conf/master", json.dumps(site.settings))
    site.write("states/top.sls", "base: {'*': [a]}")
    site.write("pillar/top.sls", "base: {'*': [a]}")
    site.write("salt/states/frob.py", "def nicate(name): ...\ndef mod_watch(name): ...")
    site.write("salt/states/file.py", "def absent(name, shred=False): ...")
    site.write("salt/modules/frobmod.py", "__virtualname__ = 'frob'\ndef size(): ...")
    library = SaltLibrary({kind: [f"{site.root}/salt/{kind}"] for kind in ("states", "modules")})

    def judge(sls, *answers, pillar="{}", grains=None):
        """Salt gives each of `answers` in turn, and then the last one again."""
        site.write("states/a.sls", sls)
        site.write("pillar/a.sls", pillar)
        configs = load_master(str(site.config_dir)), load_minion(str(site.config_dir))
        return Judge(
            iter([*answers, answers[-1]]).__next__,
            lambda salt: SalternSide(*configs, grains or {"os_family": "Debian"}, salt.calls),
            library,
            is_ordered=True,
            show_values=False,
        ).verdict()

    return judge


def causes(verdict):
    return [each.cause for each in verdict.blockers]


def test_a_difference_is_placed_and_its_values_are_not_shown(judge, site):
    site.write("states/t", "same\n{{ pillar.db.dsn }}\n")
    sls = "/{{ pillar.db.dsn }}: {file.managed: [source: 'salt://t', template: jinja, mode: 600]}"
    state = low("file.managed", f"/{SECRET}", source="salt://t", template="jinja", mode="600")
    file = Rendered(0, f"/{SECRET}", "salt://t", f"same\n{SECRET}!\n".encode())
    salt = Compiled({"db": {"dsn": SECRET}, "tokens": {SECRET: 1}}, [state], [file])
    verdict = judge(sls, salt, pillar="db: {dsn: other-secret}\ntokens: {}")
    assert causes(verdict) == [
        "file salt://t differs",
        "low state differs at mode of file.managed in SLS a",
        "pillar differs at db:dsn",
        "pillar differs at tokens",
    ]
    assert verdict.blockers[0].detail == "First at line 2."
    assert SECRET not in repr(verdict) and "other-secret" not in repr(verdict)


@pytest.mark.parametrize(
    "sls",
    [
        "{{ {}[pillar.dsn].x }}",
        "a: [{{ pillar.dsn }}",
        "login {{ pillar.dsn[:12] }}: {test.nop: [require: [nowhere]]}",
        "a: *{{ pillar.dsn[:12] }}",
        "a: {{ pillar.dsn | upper }}",
    ],
)
def test_an_error_shows_no_pillar(judge, sls):
    verdict = judge(sls, Compiled({"dsn": SECRET}, []), pillar=f"dsn: {SECRET}")
    assert [each.kind for each in verdict.blockers] == ["compile"]
    assert SECRET[:12] not in repr(verdict).lower()


def test_what_salt_itself_varies_is_no_difference(judge):
    answers = [Compiled({"now": n}, [low("test.nop", "a", stamp=n)]) for n in (1, 2)]
    verdict = judge("a: {test.nop: [stamp: 3]}", *answers, pillar="now: 3")
    assert verdict.status == "ready"
    assert sum("changes with each render" in each for each in verdict.caveats) == 2


def test_all_that_a_host_lacks_is_listed_even_if_it_does_not_compile(judge):
    states = [
        low("frob.nicate", "a"),
        low("file.absent", "/b", shred=True, stray=True, onlyif=[{"fun": "frob.size"}]),
        low("pkg.installed", "c"),
        low("pagerduty.create_event", "d"),
    ]
    verdict = judge("#!cheetah\n", Compiled({}, states), grains={"os_family": "Plan9"})
    assert causes(verdict) == [
        "argument shred of file.absent",
        "function frob.size",
        "provider of pkg for Plan9",
        "renderer cheetah",
        "state frob.nicate",
    ]
    assert any("saltext-pagerduty" in each for each in verdict.caveats)


def test_a_module_of_the_tree_that_does_not_load_names_its_import(judge, site):
    site.write("states/_modules/own.py", "import salt.utils.nothing\ndef f(): ...")
    verdict = judge("", Compiled({}, [], own={"modules": ["own.f"]}))
    assert verdict.blockers == [Finding("import", "salt.utils.nothing", "_modules/own needs it.")]


def test_a_call_gets_the_answer_that_it_got_in_salt_and_is_not_made(judge, site):
    command = f"touch {site.work}/ran"
    calls = [Call("cmd.shell", [[command], {}], "given", "a")]
    salt = Compiled({}, [low("test.nop", "a")], calls=calls)
    assert judge(f"{{{{ salt['cmd.run']('{command}') }}}}: test.nop", salt).status == "ready"
    assert not (site.work / "ran").exists()


def test_a_host_that_salt_cannot_compile_is_not_called_ready(judge):
    verdict = judge("", Compiled(errors=[f"Failed to load ext_pillar vault: {SECRET}"]))
    assert verdict.status == "unknown"
    assert verdict.not_judged.endswith("its pillar here: Failed to load ext_pillar vault")


def test_an_error_of_salts_shows_no_command_either(judge):
    error = f"State 'login {SECRET[:12]}' in SLS 'a' is not formed as a list"
    verdict = judge("", Compiled({"dsn": SECRET}, errors=[error]), pillar=f"dsn: {SECRET}")
    assert "in SLS 'a' is not formed" in verdict.not_judged
    assert SECRET[:12] not in verdict.not_judged


def test_blockers_are_ranked_by_the_hosts_that_they_free():
    a, b, c = (Finding("state", name) for name in ("a.a", "b.b", "c.c"))
    blockers = {"one": [a, b], "two": [a, b], "three": [c], "four": [a, c], "five": []}
    verdicts = [Verdict(host, found) for host, found in blockers.items()]
    outcome = Outcome("3008.4", [*verdicts, Verdict("six", not_judged="No grains")], [])
    text = report.as_text(outcome)
    assert "Blocked: one, two\n  lacks the state a.a\n  lacks the state b.b\n" in text
    assert [line.split() for line in text.splitlines()[-3:]] == [
        ["1", "2", "state", "c.c"],
        ["1", "3", "state", "a.a"],
        ["2", "2", "state", "b.b"],
    ]
    assert "1 of 6 hosts can move today. 1 could not be judged." in text
    data = json.loads(report.as_json(outcome))
    assert (data["ready"], data["hosts"]["six"]["status"]) == (1, "unknown")
    tails = (outcome.verdicts[start:end] for start, end in ((0, 6), (4, 6), (4, 5)))
    assert [report.exit_status(Outcome("", each, [])) for each in tails] == [1, 3, 0]


@pytest.mark.parametrize(
    ("read", "text", "cause"),
    [
        (read_grains, "os: Debian", "minion ids to their grains"),
        (read_answers, "[cmd.run]", "functions to their answers"),
        (read_answers, "run: x", "not a function's name"),
        (read_answers, "cmd.run: {when: {'(': x}}", "regular expressions"),
    ],
)
def test_a_bad_input_file_is_explained(site, read, text, cause):
    with pytest.raises(ArgumentError, match=cause):
        read(str(site.write("input", text)))


def test_a_module_that_needs_the_minions_program_is_not_a_blocker(judge, site):
    site.write("states/_states/frob.py", "def __virtual__():\n    return False, 'no frobctl'")
    verdict = judge("a: frob.nicate", Compiled({}, [low("frob.nicate", "a")]))
    assert verdict.status == "ready"
    assert verdict.caveats == ["The module frob is installed, but does not load on this master."]


def test_watch_is_lacking_only_where_salt_acts_on_it(judge, site):
    site.write("states/_states/frob.py", "def nicate(name): ...")
    sls, watch = "{0}: test.nop\nw: {{{1}: [watch: [test: {0}]]}}", {"watch": [{"test": "a"}]}
    for function, expected in (("host.absent", []), ("frob.nicate", ["state frob.mod_watch"])):
        states = [low("test.nop", "a"), low(function, "w", order=10001, **watch)]
        assert causes(judge(sls.format("a", function), Compiled({}, states))) == expected
