import pytest
from hypothesis import given
from hypothesis import strategies as st

from saltern.errors import ArgumentError
from saltern.modules.cron.jobs import make_job
from saltern.modules.cron.table import MARKER, Crontab, make_variable

HOURLY = (0, "*", "*", "*", "*")
# As Salt writes one, with a few lines added by hand.
TAB = f"""\
0 0 * * * by-hand
{MARKER}MAILTO=ops
# a note

# two
# lines SALT_CRON_IDENTIFIER:backup
5 2 * * * backup --to=/srv  now
#DISABLED#0\t1 * * * tidy
what is this
# SALT_CRON_IDENTIFIER:hello
@reboot hello
# the end
"""


def job(cmd, when=HOURLY, identifier=None, comment=None):
    return make_job(when, cmd, identifier, comment, False)


def test_reading():
    found = Crontab(TAB).describe()
    assert found["pre"] == ["0 0 * * * by-hand"]
    assert found["env"] == [{"name": "MAILTO", "value": "ops"}]
    assert [(j["cmd"], j["identifier"], j["comment"], j["commented"]) for j in found["crons"]] == [
        ("backup --to=/srv  now", "backup", "two\nlines", False),
        ("tidy", None, None, True),
    ]
    assert [each["spec"] for each in found["special"]] == ["@reboot"]


def test_a_job_changes_in_place_and_keeps_its_comment():
    text, status = Crontab(TAB).with_job(job("backup2", identifier="backup"))
    assert status == "updated"
    assert text == TAB.replace("5 2 * * * backup --to=/srv  now", "0 * * * * backup2")


def test_a_job_without_an_identifier_is_adopted_by_its_command():
    text, _ = Crontab(TAB).with_job(job("tidy", ("@daily",), "t"))
    assert text == TAB.replace("#DISABLED#0\t1 * * *", "# SALT_CRON_IDENTIFIER:t\n@daily")


def test_a_variable_goes_above_the_jobs():
    text, status = Crontab(TAB).with_variable(make_variable("PATH", None))
    assert (text, status) == (TAB.replace("# a note", 'PATH=""\n# a note'), "new")
    assert Crontab(text).with_variable(make_variable("PATH", ""))[1] == "present"


@pytest.mark.parametrize("minute", ["random", "5:10"])
def test_a_random_time_is_chosen_once(minute):
    wanted = job("x", (minute, "*", "*", "*", "*"))
    text, _ = Crontab("").with_job(wanted)
    assert int(Crontab(text).jobs()[0].when[0]) in (range(5, 11) if ":" in minute else range(60))
    assert Crontab(text).with_job(wanted) == (text, "present")


@pytest.mark.parametrize(
    "make",
    [
        lambda: job("a\n* * * * * b"),
        lambda: job("a", identifier="x\n* * * * * b"),
        lambda: job("a", ("* * * * * b #", "*", "*", "*", "*")),
        lambda: job("a", ("@daily b;",)),
        lambda: job("a", comment="SALT_CRON_IDENTIFIER:backup"),
        lambda: make_variable("A", "1\n* * * * * b"),
        lambda: make_variable("* * * * * b", "1"),
    ],
)
def test_nothing_can_add_a_line_or_a_command(make):
    with pytest.raises(ArgumentError):
        make()


@given(
    cmd=st.text("ab =#%@\t", min_size=1).filter(str.strip),
    identifier=st.none() | st.text("xy :#"),
    comment=st.none() | st.text("c*# \n\r"),
)
def test_any_job_is_added_once_and_removed_without_trace(cmd, identifier, comment):
    wanted = job(cmd, HOURLY, identifier, comment)
    table = Crontab(Crontab(TAB).with_job(wanted)[0])
    assert table.with_job(wanted)[1] == "present"
    assert table.without([table.find_job(wanted.cmd, wanted.identifier)]) == TAB


def test_a_new_job_does_not_take_over_a_comment_above_it():
    before = f"{MARKER}# by hand\n"
    wanted = job("x", comment="mine")
    table = Crontab(Crontab(before).with_job(wanted)[0])
    assert table.with_job(wanted)[1] == "present"
    assert table.without(table.jobs()) == before
