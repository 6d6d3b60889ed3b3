import pytest


@pytest.mark.parametrize(
    ("function", "name", "arguments", "value"),
    [
        ("present", "site:rack", {"value": 4}, 4),
        ("present", "roles", {"value": "flat", "force": True}, "flat"),
        ("absent", "site:city", {}, None),
        ("absent", "roles", {"destructive": True, "force": True}, ""),
        ("list_present", "roles", {"value": ["web", "db"]}, ["web", "db"]),
        ("list_present", "cleared", {"value": "a"}, ["a"]),
        ("list_absent", "roles", {"value": ["web", "db"]}, []),
        ("append", "roles", {"value": ["a", "b"]}, ["web", "a", "b"]),
        ("append", "site:city", {"value": "Bergen", "convert": True}, ["Oslo", "Bergen"]),
    ],
)
def test_a_state_predicts_then_acts_then_rests(site, function, name, arguments, value):
    before = "roles: [web]\nsite: {city: Oslo}\ncleared:"
    file = site.write("conf/grains", before)

    def run(**options):
        return site.state(f"grains.{function}", name, **arguments, **options)

    assert run(test=True)["result"] is None
    assert file.read_text() == before
    assert run()["changes"]
    assert site.call("grains.get", name) == value
    again = run()
    assert (again["result"], again["changes"]) == (True, {})


def test_parallel_edits_all_arrive_and_later_states_see_them(site):
    site.write("conf/grains", "roles: [old0, old1, old2]")
    results = site.apply(
        """
        {% for n in range(3) %}
        add{{ n }}: {grains.list_present: [name: roles, value: [all, new{{ n }}], parallel: true]}
        drop{{ n }}: {grains.list_absent: [name: roles, value: old{{ n }}, parallel: true]}
        site:{{ n }}x: {grains.present: [value: {{ n }}, parallel: true]}
        {% endfor %}
        last: {grains.list_absent: [name: roles, value: new0, require: [add*, drop*, 'site:*']]}
        """
    )
    assert {result["result"] for result in results.values()} == {True}
    assert sorted(site.call("grains.get", "roles")) == ["all", "new1", "new2"]
    assert site.call("grains.get", "site") == {"0x": 0, "1x": 1, "2x": 2}


@pytest.mark.parametrize(
    ("function", "name", "arguments", "result", "comment"),
    [
        ("exists", "site:city", {}, True, "Grain exists"),
        ("exists", "site|rack", {"delimiter": "|"}, False, "Grain does not exist"),
        ("present", "roles", {"value": 1}, False, "Use 'force=True'"),
        ("append", "site:city", {"value": 1}, False, "is not a valid list"),
        ("list_present", "site:city:area", {"value": 1}, False, "Use 'force=True'"),
    ],
)
def test_states_that_change_nothing(site, function, name, arguments, result, comment):
    site.write("conf/grains", "roles: [web]\nsite: {city: Oslo}")
    outcome = site.state(f"grains.{function}", name, **arguments)
    assert (outcome["result"], outcome["changes"]) == (result, {})
    assert comment in outcome["comment"]


@pytest.mark.no_second_run("the tree's module stores nothing")
def test_a_trees_own_grains_module_stores_the_value(site):
    own = "def set(key, val):\n    return {'result': True, 'changes': {key: ['own', val]}}"
    site.write("states/_modules/grains.py", own)
    site.call("saltutil.sync_modules", refresh=False)
    assert site.state("grains.present", "rack", value=4)["changes"] == {"rack": ["own", 4]}
    assert site.call("grains.ls").count("rack") == 0
