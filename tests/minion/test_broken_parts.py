"""Parts of a minion that fail, and must not take the others with them."""

import threading

import pytest

from saltern.config.files import ConfigFiles
from saltern.daemon import returners
from saltern.errors import ConfigError
from saltern.messages.jobs import Job, Result, new_jid


@pytest.mark.parametrize("text", ["{}: [", "{}: 3", "- a list"])
@pytest.mark.parametrize(
    ("name", "key"), [("_schedule.conf", "schedule"), ("beacons.conf", "beacons")]
)
def test_a_broken_saved_file_is_left_out_and_named(site, name, key, text):
    file = site.write(f"conf/minion.d/{name}", text.format(key))
    config = site.context().config
    assert getattr(config, key) == {}
    assert str(file) in ConfigFiles(config.conf_file, "minion.d/*.conf").skipped[str(file)]


def test_any_other_broken_config_file_is_an_error(site):
    site.write("conf/minion.d/limits.conf", "disable_modules: [cmd")
    with pytest.raises(ConfigError, match=r"limits\.conf"):
        site.context()


def test_a_hung_returner_leaves_the_next_one_its_share_of_the_time(site, monkeypatch, caplog):
    second_ran = threading.Event()

    def call(ctx, name, *_):
        if name == "first":
            second_ran.wait()
        second_ran.set()

    monkeypatch.setattr(returners, "call_returner", call)
    monkeypatch.setattr(returners, "_TIMEOUT", 2)
    job = Job("test.ping", jid=new_jid())
    returners.return_result(
        site.context().node, ["first", "second"], job, Result(job.jid, "failed")
    )
    assert second_ran.is_set() and "did not finish" not in caplog.text
