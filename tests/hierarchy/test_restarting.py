"""Jobs for a minion that has said that it is about to restart."""

from support.simulation import World


class RestartingWorld(World):
    def more_moves(self):
        return {self.announce_and_unlink: 6}

    def announce_and_unlink(self, minion=None):
        minion = minion or self.dice.choice(self.minions)
        for master in minion.parents:
            master.dispatcher.expect_restart(minion.name, 60)
            self.cut((minion, master))


def job_during_restart(announced_before=0, away_for=0):
    """The state at first and in the end, and how often the job started."""
    world = RestartingWorld(0)
    world.heal()
    minion, master = world.minions[0], world.minions[0].parents[0]
    world.announce_and_unlink(minion)
    world.pass_time(announced_before)
    world.publish(master)
    master.db.commit()
    jid = world.jobs[0][1]
    assert not master.dispatcher.record(jid).queue
    first = master.store.jobs.target(jid, minion.name).state
    world.pass_time(away_for)
    world.heal()
    return first, master.store.jobs.target(jid, minion.name).state, world.starts[jid, minion.name]


def test_a_job_is_held_until_it_is_back():
    assert job_during_restart() == ("sent", "succeeded", 1)


def test_a_job_is_not_held_past_its_start_deadline():
    assert job_during_restart(away_for=31) == ("sent", "unreachable", 0)


def test_a_minion_that_stays_away_is_not_connected():
    assert job_during_restart(announced_before=61) == ("unreachable", "unreachable", 0)


def test_the_promises_hold_on_any_topology():
    worlds = [RestartingWorld(seed).play() for seed in range(30)]
    assert [(world.seed, fault) for world in worlds for fault in world.broken_promises()] == []
