"""A rollout's decisions, on a fleet that is only a table of answers."""

from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from saltern.errors import ArgumentError, CommandError
from saltern.master.features.pins import next_pin
from saltern.master.features.rollouts.machine import advance
from saltern.master.features.rollouts.outcomes import Outcome, outcomes_of
from saltern.master.features.rollouts.service import Rollouts
from saltern.master.features.rollouts.steering import shown_state, steer
from saltern.master.features.rollouts.waves import divide, spread_out
from saltern.messages.codec import pack, unpack
from saltern.messages.jobs import Job, Result
from saltern.messages.pins import PIN_FUNCTION, Pin, PinOrder
from saltern.messages.rollouts import Host, Rollout, Settings, SteerRollout
from saltern.store.jobs import Target
from saltern.store.master import MasterStore
from saltern.targeting.scope import Scope


class Bench:
    """Hosts are letters. `failing` holds a step and a host for each failure."""

    def __init__(self, *waves, failing=(), **settings):
        hosts = {name: Host() for name in "".join(waves)}
        waves = list(map(list, waves))
        self.rollout = Rollout("r", "ann", "*", 0, Settings(**settings), waves, hosts)
        self.failing, self.now = set(failing), 0
        self.sent, self.events, self.pins, self.changed = [], [], {}, {}
        self._outcomes = None

    def send(self, rollout, job, hosts):
        jid = f"{len(self.sent):04}"
        self.sent.append((rollout.step, "".join(hosts)))
        self._pending = {host: self._perform(rollout.step, job, jid, host) for host in hosts}
        self._outcomes = None
        return jid

    def _perform(self, step, job, jid, host):
        if step == "apply":
            assert self.pins[host].stage == "during"
            self.changed.setdefault(host, []).append(jid)
        if (step, host) in self.failing:
            return Outcome("It broke.")
        if job.function == PIN_FUNCTION:
            try:
                pin = next_pin(self.pins.get(host), PinOrder(**job.kwargs), "today")
            except CommandError as error:
                return Outcome(str(error))
            self.pins[host] = pin
        elif job.function == "state.undo":
            assert self.pins[host].is_held
            assert self.changed[host].pop() == job.args[0]
        return Outcome()

    def outcomes(self, rollout):
        return self._outcomes

    def announce(self, rollout, what, data):
        self.events.append(what)

    def tick(self, seconds=1):
        """The job that is under way ends. The rollout comes from the store, as after a crash."""
        self.now += seconds
        self._outcomes = self._pending if self.sent else None
        self.rollout = unpack(pack(self.rollout), Rollout)
        advance(self.rollout, self, self.now)

    def run(self, until=None):
        for _ in range(100):
            if self.rollout.step in (None, until):
                break
            self.tick()
        return shown_state(self.rollout)

    def steer(self, action, **more):
        steer(self.rollout, SteerRollout("r", action, "bob", **more), self)

    def hosts_sent(self, step):
        return [hosts for each, hosts in self.sent if each == step]

    @property
    def states(self):
        return " ".join(host.state for host in self.rollout.hosts.values())


def test_each_wave_is_checked_soaked_and_checked_again_with_those_before_it():
    bench = Bench("a", "bc", check=["well"], soak=60)
    bench.run(until="soak")
    bench.tick(59)
    assert bench.sent[-1] == ("check", "a")
    bench.tick(1)
    assert (bench.run(), bench.states) == ("done", "healthy healthy healthy")
    assert [" ".join(each) for each in bench.sent] == [
        *("pin abc", "enter a", "apply a", "check a", "recheck a", "settle a"),
        *("enter bc", "apply bc", "check bc", "recheck abc", "settle bc", "release abc"),
    ]
    assert bench.pins == dict.fromkeys("abc")


def test_a_clock_set_back_does_not_stall_a_soak():
    bench = Bench("a", soak=5)
    bench.run(until="soak")
    bench.tick(-(10**6))
    assert bench.run() == "done"


@pytest.mark.parametrize("step", ["apply", "check", "recheck", "settle"])
def test_a_failure_halts_it_and_every_changed_host_is_undone_last_wave_first(step):
    bench = Bench("a", "bc", "d", check=["well"], soak=1, undo=True, failing=[(step, "b")])
    assert (bench.run(), bench.states) == ("halted", "undone undone undone waiting")
    assert bench.rollout.cause.startswith("Wave 2: b: ")
    assert bench.hosts_sent("undo") == ["bc", "a"]
    assert bench.events[-3:] == ["wave/2/failed", "halted", "undo"]
    assert {pin.stage for pin in bench.pins.values()} == {"before"}


@pytest.mark.parametrize(("budget", "state"), [(1, "halted"), (2, "done")])
def test_the_budget_counts_across_waves(budget, state):
    bench = Bench("ab", "cd", budget=budget, failing=[("apply", "a"), ("recheck", "d")])
    assert bench.run() == state
    assert bench.hosts_sent("recheck") == ["b", "bcd"]


def test_a_pause_lets_the_wave_end_and_starts_no_other():
    bench = Bench("a", "b")
    bench.run(until="apply")
    bench.steer("pause")
    assert (bench.run(), bench.states) == ("paused", "healthy waiting")
    bench.steer("resume")
    assert bench.run() == "done"


def test_resuming_after_a_halt_tries_again_and_an_undo_takes_back_both_runs():
    bench = Bench("a", "b", failing=[("apply", "a")])
    assert bench.run() == "halted"
    bench.failing.clear()
    bench.steer("resume")
    assert (bench.run(), bench.hosts_sent("apply")) == ("done", ["a", "a", "b"])
    bench.steer("undo")
    assert (bench.run(), bench.changed) == ("undone", {"a": [], "b": []})
    assert all(pin.is_held for pin in bench.pins.values())


def test_an_undo_that_fails_is_named_and_can_be_tried_again():
    bench = Bench("ab", undo=True, failing=[("apply", "a"), ("undo", "b")])
    assert (bench.run(), bench.states) == ("halted", "undone undo_failed")
    with pytest.raises(CommandError, match="it was undone or released"):
        bench.steer("resume")
    bench.failing.clear()
    bench.steer("undo")
    assert (bench.run(), bench.states) == ("halted", "undone undone")
    with pytest.raises(CommandError, match="no change to undo"):
        bench.steer("undo")


def test_a_host_that_cannot_be_pinned_leaves_the_others_as_they_were():
    bench = Bench("a", "bc")
    bench.rollout.replaces = ["ended"]
    bench.pins = dict(before := {"a": Pin("ended", "after", "x"), "b": Pin("other", "before")})
    assert bench.run() == "refused"
    assert "b: It is part of the rollout other" in bench.rollout.cause
    assert (bench.pins, bench.changed) == (before | {"c": None}, {})


def test_the_hosts_of_a_proposal_stay_pinned_until_they_are_released():
    bench = Bench("ab", states="branch")
    assert (bench.run(), bench.hosts_sent("release")) == ("done", [])
    with pytest.raises(ArgumentError, match="'z' is not a host"):
        bench.steer("release", hosts=["z"])
    bench.steer("release", hosts=["a"])
    assert (bench.run(), bench.pins["a"], bench.pins["b"].stage) == ("done", None, "after")


@pytest.mark.parametrize(
    ("action", "message"), [("resume", "it is running$"), ("release", "abort it first")]
)
def test_a_command_that_does_not_fit_is_refused(action, message):
    with pytest.raises(CommandError, match=message):
        Bench("a").steer(action)


STEPS = ["enter", "apply", "check", "recheck", "settle", "hold", "undo", "restore"]


@given(
    failing=st.sets(st.tuples(st.sampled_from(STEPS), st.sampled_from("abcde")), max_size=3),
    commands=st.lists(
        st.sampled_from([None] * 8 + ["pause", "resume", "abort", "undo"]), max_size=40
    ),
    budget=st.integers(0, 1),
    undo=st.booleans(),
)
def test_only_a_running_rollout_changes_hosts_and_every_one_ends(failing, commands, budget, undo):
    bench = Bench("a", "bc", "de", failing=failing, check=["c"], soak=2, budget=budget, undo=undo)
    for command in commands:
        try:
            if command:
                bench.steer(command)
        except CommandError:
            continue
        applied, was_running = len(bench.hosts_sent("apply")), bench.rollout.state == "running"
        bench.tick()
        if len(bench.hosts_sent("apply")) > applied:
            assert was_running and bench.states.split().count("failed") <= budget
    if bench.rollout.state == "paused":
        bench.steer("resume")
    assert bench.run() in ("done", "halted", "aborted", "undone")
    to_undo = {name: host.to_undo for name, host in bench.rollout.hosts.items()}
    assert to_undo == {name: bench.changed.get(name, []) for name in "abcde"}


@pytest.mark.parametrize(
    ("sizes", "lengths"),
    [
        ([1, "10%", "100%"], [1, 3, 21]),
        (["50%", "50 %"], [13, 12]),
        (["0.1%", "30"], [1, 24]),
        ([25, 1], [25]),
    ],
)
def test_waves(sizes, lengths):
    assert list(map(len, divide(range(25), sizes))) == lengths


@pytest.mark.parametrize("sizes", [[], [0, 3], [-1], [1.5], [True], ["101%"], ["half"], [1, 1]])
def test_bad_waves(sizes):
    with pytest.raises(ArgumentError, match="waves"):
        divide("abc", sizes)


def test_a_spread_starts_with_one_of_each_group():
    groups = dict(zip("abcdefg", "xxxxyyz", strict=True))
    assert "".join(spread_out(groups)) == "aegbcfd"


@pytest.mark.parametrize(
    ("state", "value", "silent_before", "want"),
    [
        ("running", None, 200, None),
        ("unknown", None, 99, None),
        ("unknown", None, 100, Outcome("It went silent. Why.")),
        ("unreachable", None, 0, Outcome("It did not answer in time. Why.", False)),
        ("interrupted", None, 0, Outcome("Why.")),
        ("failed", ["Rendering failed"], 0, Outcome("Why.", False)),
        ("succeeded", {}, 0, Outcome()),
    ],
)
def test_outcomes(state, value, silent_before, want):
    jobs, jid = MasterStore(":memory:").jobs, "1" * 20
    result = Result(jid, state, "a", pack(value), cause="Why.")
    jobs.save_targets([(Target(jid, "a", state, {}), result)], now=100)
    assert outcomes_of(jobs, jid, ["a"], silent_before) == (want and {"a": want})


def test_a_rollout_in_a_restored_store_is_paused(tmp_path):
    store, bench, publisher = MasterStore(str(tmp_path / "store.db")), Bench("a"), Mock()
    bench.rollout.step = "enter"
    store.rollouts.save(bench.rollout)
    store.mark_as_copy()
    store.resume(lambda: None)
    Rollouts(store, Mock(), publisher, Mock()).advance_all()
    assert (store.rollouts.get("r").state, publisher.send.called) == ("paused", False)


@pytest.mark.parametrize(
    ("rules", "function", "options", "may"),
    [
        (["@rollout", {"web*": [".*"]}], "start", {}, False),
        (["@rollout", ".*"], "start", {}, True),
        (["@rollout", ".*"], "start", {"pillar": "/etc"}, False),
        (["@runner"], "start", {"states": "review"}, True),
        ([{"@rollout": ["pause"]}], "pause", {}, True),
        ([{"@rollout": ["pause"]}, ".*"], "undo", {}, False),
    ],
)
def test_who_may_start_and_steer(rules, function, options, may):
    job = Job(f"rollout.{function}", ["web*"], options)
    assert Scope(rules, lambda *_: True).may_run_on_master(job) == may
