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
