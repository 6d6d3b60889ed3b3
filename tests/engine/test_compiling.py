import pytest

from saltern.errors import CompileError


def errors(site, sls):
    with pytest.raises(CompileError) as raised:
        site.apply(sls)
    return raised.value.problems


def test_an_error_names_file_line_state_includes_and_nearest_name(site):
    site.write("states/web/init.sls", "include: [.config]\n")
    site.write(
        "states/web/config.sls",
        """\
        nginx: test.nop
        {% set unused = 1 -%}
        conf:
          test.nop:
            - require:
              - test: ngnix
        """,
    )
    (problem,) = errors(site, "include: [web]")
    assert problem.startswith("web/config.sls, line 6: State 'conf' has 'test: ngnix'")
    assert "Did you mean 'nginx'?" in problem
    assert ">    6 |       - test: ngnix" in problem
    assert problem.endswith("In SLS 'base:web.config', included by 'web', included by 'main'")


def test_a_generated_id_is_shown_in_the_rendered_text(site):
    (problem,) = errors(site, "{{ 'a' ~ 'b' }}:\n  test.nop:\n    name: x\n")
    assert problem.startswith("main.sls, line 2 after rendering: State 'ab' must list")


def test_all_faults_are_reported_in_one_pass(site):
    found = errors(
        site,
        """\
        extend: {ghost: {test: [name: x]}}
        colon:
          test.nop:
        two: {test: [nop, fail_with_changes]}
        80: test.nop
        needy: {test.nop: [require: [colon, nowhere]]}
        hen: {test.nop: [require: [egg]]}
        egg: {test.nop: [watch: [hen]]}
        """,
    )
    culprits = sorted(problem.split("'")[1] for problem in found)
    assert culprits == ["80", "colon", "ghost", "hen", "needy", "two"]


def test_targets_in_a_file_that_failed_to_render_are_not_also_reported(site):
    site.write("states/broken.sls", "{{ undefined }}: test.nop\n")
    (problem,) = errors(site, "include: [broken]\na: {test.nop: [require: [b]]}")
    assert problem.startswith("broken.sls, line 1")
    assert "included by 'main'" in problem


@pytest.mark.parametrize(
    ("sls", "words"),
    [
        ("[a, b]", "must render to a mapping"),
        ("include: other", "'include' must be a list"),
        ("include: [7]", "not a name"),
        ("include: [...up]", "climbs above"),
        ("include: [mian]", "Did you mean 'main'?"),
        ("include: [dev: main]", "no such environment"),
        ("extend: [a]", "'extend' must be a mapping"),
        ("a: {test: [name: x]}", "names no function"),
        ("a: {test.nop: [name x]}", "colon missing"),
        ("a: {test.nop: [names: x]}", "'names' a list"),
        ("a: {test.nop: [names: [x: [y]]]}", "list of arguments"),
        ("a: {test.nop: [require: x]}", "'require' a list"),
        ("a: {test.nop: [require: [[x]]]}", "'module: ID' belongs"),
        ("a: {test.nop: [require: [test: [x]]]}", "A target is text"),
        ("a: {test.nop: [require_in: [test.nop: b]]}", "Did you mean 'test: b'?"),
        ("a: {test.nop: [watch_in: [file: b]]}\nb: test.nop", "That ID uses: test"),
        ("a: {test.nop: [require: [file: b]]}\nb: test.nop", "Did you mean 'test: b'?"),
        ("a: {test.nop: [require: [a]]}", "cycle"),
    ],
)
def test_bad_input_is_named(site, sls, words):
    (problem,) = errors(site, sls)
    assert words in problem


def test_files_that_include_each_other_may_require_each_other(site):
    site.write("states/config.sls", "include: [service]\nconf: test.succeed_with_changes\n")
    site.write("states/service.sls", "include: [config]\nd: {test.nop: [watch: [sls: config]]}\n")
    results = site.apply("include: [config]")
    assert list(results) == ["conf", "d"]
    assert results["d"]["changes"] == {"Requisites with changes": ["test: conf"]}


def test_an_sls_without_states_stands_for_its_includes(site):
    site.write("states/late.sls", "late: {test.nop: [order: last]}\n")
    site.write("states/group.sls", "include: [late]\n")
    results = site.apply("include: [late, group]\na: {test.nop: [require: [sls: group]]}")
    assert list(results) == ["late", "a"]


def test_deep_includes_need_no_recursion(site):
    for depth in range(1200):
        site.write(f"states/d{depth}.sls", f"#!yaml\ninclude: [d{depth + 1}]\n")
    site.write("states/d1200.sls", "bottom: test.nop\n")
    assert list(site.apply("include: [d0]")) == ["bottom"]


def test_an_excluded_state_takes_its_require_in_along(site):
    sls = "a: test.nop\nb: {test.nop: [require_in: [test: a]]}"
    assert list(site.apply(sls, exclude=[{"id": "b"}])) == ["a"]


def test_require_in_takes_globs(site):
    sls = "a1: test.nop\na2: test.nop\nb: {test.nop: [require_in: [test: a*]]}"
    assert list(site.apply(sls)) == ["b", "a1", "a2"]


def test_arguments_shared_by_a_yaml_alias_stay_apart(site):
    results = site.apply("a: {test.nop: &args [name: x]}\nb: {test.fail_with_changes: *args}")
    assert [result["result"] for result in results.values()] == [True, False]


def test_graph(site):
    site.write(
        "states/main.sls",
        """\
        'say "a"': {test.nop: [prereq: [b], listen_in: [test: c]]}
        b: test.nop
        c: {test.nop: [onchanges: [b]]}
        """,
    )
    assert site.call("state.graph", "main", format="mermaid").splitlines() == [
        "flowchart TD",
        '  s0["say #34;a#34;<br>test.nop"]',
        '  s1["b<br>test.nop"]',
        '  s2["c<br>test.nop"]',
        "  s0 -->|listen| s2",
        "  s0 -->|prereq| s1",
        "  s1 -->|onchanges| s2",
    ]
    assert '  s0 [label="say \\"a\\"\\ntest.nop"];' in site.call("state.graph", "main")
