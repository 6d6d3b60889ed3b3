"""Changing the beacons of a running minion, by functions and by states."""

import yaml

FULL = [{"percent": "100%"}]
PAUSED = [*FULL, {"enabled": False}]

# Each state, and the changes that it reports.
STATES = [
    ("present: [name: memusage, percent: 100%]", {"added": "memusage"}),
    ("present: [name: memusage, percent: 100%]", {}),
    ("disabled: [name: memusage]", {"enabled": False}),
    ("disabled: [name: memusage]", {}),
    ("enabled: [name: memusage]", {"enabled": True}),
    ("enabled: [name: absent]", {}),
    ("absent: [name: memusage]", {"removed": "memusage"}),
]


def test_functions_and_states(fleet):
    master = fleet.master()
    master.write_state(
        "main.sls", "\n".join(f"s{n}: {{beacon.{s}}}" for n, (s, _) in enumerate(STATES))
    )
    minion = fleet.minion("web", master)
    master.wait_for(["web"])

    def call(*args):
        return master.salt("web", *args).data["web"]

    results = sorted(call("state.apply", "main").values(), key=lambda each: each["__run_num__"])
    assert [(each["result"], each["changes"]) for each in results] == [(True, c) for _, c in STATES]

    assert "memusage" in call("beacons.list_available", "return_yaml=False")
    assert call("beacons.add", "memusage", "[percent: 99%]")["comment"] == "Added beacon: memusage."
    assert "+percent:100%" in call("beacons.modify", "memusage", str(FULL))["changes"]["diff"]
    assert call("beacons.disable_beacon", "memusage")["result"] is True
    assert call("beacons.list", "return_yaml=False") == {"memusage": PAUSED}
    saved = call("beacons.save")["comment"].removeprefix("Beacons saved to ").removesuffix(".")
    assert saved.endswith("/minion.d/beacons.conf")
    with open(saved) as file:
        assert yaml.safe_load(file) == {"beacons": {"memusage": PAUSED}}
    assert call("beacons.enable_beacon", "memusage")["result"] is True
    assert call("beacons.enable_beacon", "load")["comment"] == "Beacon load is not configured."
    assert call("beacons.enable")["comment"] == "Enabled beacons on minion."
    assert call("beacons.reset")["comment"] == "Beacon configuration reset."
    assert minion.call("beacons.list", "return_yaml=False").data == {"local": {}}
