"""Jobs for atd, and the keyboard's layout, in a throwaway root."""

import pytest
from support.converging import converge, refusal
from support.throwaway import root  # noqa: F401 - a fixture

pytestmark = pytest.mark.system


def test_at(root):  # noqa: F811
    job = {"timespec": "03:05 2037-01-02", "tag": "night-run", "unique_tag": True}
    assert converge(root, "at.present", "echo one", **job)["changes"] | {"job": 0} == {
        "job": 0,
        "date": "2037-01-02",
        "time": "03:05:00",
        "queue": "a",
        "user": "root",
        "tag": "night-run",
    }
    (other,) = root.salt_call("at.at", "04:00 2037-01-02", "echo", "two")["jobs"]
    assert root.salt_call("at.atc", other["job"]).endswith("echo two")
    assert root.salt_call("at.jobcheck", hour=4, year=37) == {"jobs": [other]}
    assert "cannot select jobs by user" in refusal(root, "at.absent", "all", user="ada")
    assert len(root.state("at.absent", "night", tag="night-run")["changes"]["removed"]) == 1
    assert root.salt_call("at.atq") == {"jobs": [other]}
    assert root.salt_call("at.atrm", "all")["jobs"]["removed"] == [str(other["job"])]
    sls = """
        changed: test.succeed_with_changes
        quiet: {at.watch: [timespec: now + 1 day]}
        woken: {at.watch: [timespec: now + 1 day, tag: woken, watch: [changed]]}
    """
    results = root.apply(sls)
    assert (results["quiet"]["changes"], results["woken"]["changes"]["tag"]) == ({}, "woken")


def test_the_consoles_layout(root):  # noqa: F811
    root.write("/etc/default/keyboard", '# mine\nXKBLAYOUT="us"\nXKBMODEL=pc105\n')
    assert root.state("keyboard.system", "de")["changes"] == {"layout": "de"}
    assert root.read("/etc/default/keyboard") == '# mine\nXKBLAYOUT="de"\nXKBMODEL=pc105\n'
    assert root.salt_call("keyboard.set_sys", "fr,us") == "fr,us"
    assert root.salt_call("keyboard.get_sys") == "fr,us"
