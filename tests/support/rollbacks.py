"""The simulated hierarchy, with nodes that go back to a snapshot and minions that have a clone."""

from saltern.messages.jobs import OPEN_STATES
from support.simulation import SimMinion, World

NOT_RUN = ("expired", "unreachable")


class RollbackWorld(World):
    """One node is the victim. Its disk is copied now and then, and it starts again from a copy.

    Going back to the disk that it last left is what a clone does when it takes turns with the
    original. A whole machine's snapshot leaves no trace on the files, so that only the node's
    peers can tell; a copy of its folder does.
    """

    def __init__(self, seed):
        super().__init__(seed)
        self.victim = self.dice.choice(self.dice.choice([self.minions, self.masters]))
        self.is_whole_machine = self.dice.random() < 0.6
        self.disks, self.done = [], set()
        self.is_minion = isinstance(self.victim, SimMinion)
        self.kind = "minion" if self.is_minion else "site" if self.victim.parents else "master"
        self.heal()
        self.snapshot()

    def more_moves(self):
        return {self.snapshot: 2, self.roll_back: 2, self.swap_with_clone: 2 * self.is_minion}

    def snapshot(self):
        """Of the running node, or after a clean stop."""
        node, is_stopped = self.victim, self.dice.random() < 0.5
        if not self.is_minion:  # so that the copy has a queued job
            self.cut(self.dice.choice([edge for edge in self.edges if node in edge] or self.edges))
            self.publish(self.dice.choice([node, *node.parents]), queue=True)
        node.db.commit()
        if is_stopped:
            self.stop(node)
            node.epochs.close()
        self.disks.append(node.db._sql.serialize())
        if is_stopped:
            node.boot()

    def roll_back(self):
        if self.dice.random() < 0.5:
            self.heal()
        self._start_from(self.dice.choice(self.disks))
        self.done.add(f"{self.kind} rolled back")

    def swap_with_clone(self):
        self.victim.db.commit()
        other, self.disks[0] = self.disks[0], self.victim.db._sql.serialize()
        self._start_from(other)
        self.done.add("clone")

    def _start_from(self, disk):
        node = self.victim
        self.stop(node)
        node.db._sql.deserialize(disk)
        node.place.boots += 1
        node.place.copies += not self.is_whole_machine
        if self.is_whole_machine:  # its files are as they were
            node.db.write("UPDATE place SET files = ?", node.place.files())
        # What it had not yet passed on is gone with the disk.
        self.events = [
            (minion, tag)
            for minion, tag in self.events
            if node is not minion and node not in self.above(minion)
        ]
        node.boot()
        if self.is_minion:  # as the daemon does after a reboot, before it takes an older job
            for edge in self.edges:
                if edge[0] is node:
                    self.mend(edge)
        else:
            node.events.clear()
            self.pass_time(self.dice.choice((0, 40, 100)))  # until its nodes are back

    def broken_promises(self):
        for (jid, minion), count in self.starts.items():
            if count > 1:
                yield f"{jid} started {count} times on {minion}"
        for _, result in self.results():
            if result.state in OPEN_STATES:
                yield f"{result.jid} never ended on {result.minion}"
            if result.state in NOT_RUN and self.starts[result.jid, result.minion]:
                yield f"{result.jid} ran on {result.minion} but is {result.state}"
            if result.state == "lost" and not result.cause:
                yield f"{result.jid} is lost on {result.minion} without a cause"
        for minion, tag in self.events:
            for master in self.above(minion):
                if master.events[tag] != 1:
                    yield f"{tag} was accepted {master.events[tag]} times by {master.name}"

    def happenings(self):
        yield from self.done
        yield from (f"{self.kind}: {result.state}" for _, result in self.results())
