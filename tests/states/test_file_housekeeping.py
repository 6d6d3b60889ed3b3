"""Backups, and the states that thin out folders."""

import os
import time

import pytest

from saltern.errors import ArgumentError


def test_a_backup_is_listed_restored_and_deleted(site):
    path = site.write("work/conf", "one\n")
    path.chmod(0o600)
    site.write("work/conf_old", "other\n")
    site.state("file.managed", site.work / "conf_old", contents="x", backup="minion")
    for contents in ("second", "3"):
        site.state("file.managed", path, contents=contents, mode=644, backup="minion")

    def sizes():
        return [each["Size"] for each in site.call("file.list_backups", str(path)).values()]

    assert sizes() == [7, 4]
    site.call("file.restore_backup", str(path), 1)
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("one\n", 0o600)
    assert sizes() == [2, 7, 4]
    site.call("file.delete_backup", str(path), 1)
    assert sizes() == [2, 4]
    with pytest.raises(ArgumentError, match="backup_id '2' does not exist"):
        site.call("file.restore_backup", str(path), 2)


def test_pruning_spares_files_links_and_young_folders(site):
    site.write("work/full/file", "")
    for name in ("old", "young", "full/old"):
        (site.work / name).mkdir()
    (site.root / "elsewhere/empty").mkdir(parents=True)
    (site.work / "link").symlink_to(site.root / "elsewhere")
    for name in ("old", "full/old", "link/empty"):
        os.utime(site.work / name, (0, time.time() - 3 * 86400))
    refused = site.state("file.pruned", site.work, recurse=True)
    assert (refused["result"], refused["changes"]) == (False, {})
    deleted = {"deleted": [str(site.work / "full/old"), str(site.work / "old")]}
    for test, changes in ((True, deleted), (False, deleted), (False, {})):
        result = site.state("file.pruned", site.work, ignore_errors=True, older_than=2, test=test)
        assert result["changes"] == changes
    assert sorted(os.listdir(site.work)) == ["full", "link", "young"]
    assert (site.work / "link/empty").exists()


@pytest.mark.parametrize("retain", [{}, {"first_of_weak": 1}, {"most_recent": -1}, "all"])
def test_a_faulty_retention_rule_removes_nothing(site, retain):
    backup = site.write("work/backup", "")
    assert site.state("file.retention_schedule", site.work, retain=retain)["result"] is False
    assert backup.exists()


@pytest.mark.parametrize(("zone", "kept"), [("UTC", ["eve", "night"]), ("Asia/Tokyo", ["eve"])])
def test_a_day_of_backups_begins_in_the_given_zone(site, zone, kept):
    for name, hour in (("eve", 23), ("night", 25)):
        os.utime(site.write(f"work/{name}", ""), (0, hour * 3600))
    site.state("file.retention_schedule", site.work, retain={"first_of_day": 9}, timezone=zone)
    assert sorted(os.listdir(site.work)) == kept


def test_an_unknown_zone_removes_nothing(site):
    backup, retain = site.write("work/backup", ""), {"most_recent": 0}
    done = site.state("file.retention_schedule", site.work, retain=retain, timezone="Mars/Base")
    assert (done["result"], "Mars/Base" in done["comment"], backup.exists()) == (False, True, True)
