"""A seeded hierarchy of masters and minions, with no sockets, processes or real time.

Dispatcher, relay, uplink, directory, session log, bus, intake, outbox sender and both stores are
real. Only the network, the clock and the running of a job are played here.
"""

import contextlib
import random
from collections import Counter
from functools import partial
from types import SimpleNamespace

from saltern.daemon.outbox_sender import OutboxSender
from saltern.errors import StoreError
from saltern.master.bus import Bus
from saltern.master.fleet.directory import Directory
from saltern.master.fleet.session_log import SessionLog
from saltern.master.jobs.dispatch import Dispatcher
from saltern.master.jobs.relay import Relay
from saltern.master.jobs.uplink import Uplink
from saltern.messages.codec import pack, unpack
from saltern.messages.events import Event
from saltern.messages.hierarchy import Member, Roster
from saltern.messages.jobs import LEDGER_STATES, OPEN_STATES, Job, Result
from saltern.messages.link import Assign, Deliver, Delivered, Hello, Inquire, Review, Welcome
from saltern.messages.operator import FollowUplink
from saltern.minion.jobs.intake import Intake
from saltern.store.epochs import Epochs
from saltern.store.jobs import DIRECT, JobRecord
from saltern.store.ledger import Ledger
from saltern.store.master import MasterStore
from saltern.store.sqlite import MEMORY

STEPS = 150
LOST_AFTER = 10_000
WIRE = Assign | Inquire | Delivered | Deliver | Roster


class SimPlace:
    def __init__(self):
        self.boots = self.copies = 0

    def boot(self):
        return f"boot {self.boots}"

    def files(self):
        return f"copy {self.copies}"

    claim = files


class Link:
    """One session between a node and a master. To the dispatcher it is a hop."""

    def __init__(self, world, child, parent):
        self.world, self.child, self.parent = world, child, parent
        greeting = child.epochs.begin(f"{parent.name}:1")
        self.epoch, self.is_open, self.is_welcomed = greeting.epoch, True, False
        role = "syndic" if isinstance(child, SimMaster) else "minion"
        self.hello = Hello(role, "", 0, 1, "", self.epoch, process="p", serials=greeting.serials)
        self.to_parent = SimpleNamespace(
            store=parent.epoch, epoch=self.epoch, send=partial(self.post, parent)
        )

    def deadline(self, seconds):
        return self.world.now + seconds

    def send(self, message):
        return self.post(self.child, message)

    def post(self, receiver, message):
        if self.is_open:
            self.world.in_flight.append((self, receiver, pack(message)))
        return self.is_open


class SimMaster:
    def __init__(self, world, name):
        self.world, self.name, self.parents = world, name, []
        self.store = MasterStore(MEMORY)
        self.db, self.epoch = self.store.db, self.store.epoch
        self.store.place = self.place = SimPlace()
        self.accepted = {}
        self.verdicts, self.events = Counter(), Counter()

    def boot(self):
        world = self.world
        self.links, self.uplinks, self.scope = {}, {}, contextlib.ExitStack()
        keyring = SimpleNamespace(accepted=self.accepted, syndic_grant=lambda _: "*")
        self.epochs = self.store.epochs = Epochs(self.db, lambda: world.now)
        self.store.events.renew()
        self.directory = Directory(self.store, keyring)
        self.dispatcher = Dispatcher(self.store, self.hop, lambda: world.now, LOST_AFTER)
        self.relay = Relay(self.store, self.dispatcher, self.directory, lambda: world.now, 0)
        self.bus = Bus(self.store, [f"{parent.name}:1" for parent in self.parents])
        self.scope.enter_context(self.bus.listening("*", lambda e: self.events.update([e.tag])))
        self.dispatcher.observers.append(self.count_verdict)
        self.dispatcher.resume()
        self.dispatcher.recover()

    def crash(self):
        self.db.abandon(StoreError("crashed"))
        self.scope.close()
        for _, scope in self.uplinks.values():
            scope.close()

    def count_verdict(self, _, result):
        if result.state in LEDGER_STATES:
            self.db.after_commit(lambda: self.verdicts.update([(result.jid, result.minion)]))

    def hop(self, via, minion):
        return self.links.get(via or minion)

    def route(self, child):
        return (child.name, None) if isinstance(child, SimMaster) else (DIRECT, child.name)

    def welcome(self, link):
        welcome = Welcome(self.epoch, 1, 1, "")
        if SessionLog(self.store).opened(link.child.name, "", link.hello, welcome).is_master_behind:
            self.dispatcher.restored(self.route(link.child))
        self.db.commit()
        link.review = Review(link.epoch, self.epoch, welcome.serial, list(welcome.sessions))

    def child_linked(self, link, linked):
        child = link.child
        is_syndic = isinstance(child, SimMaster)
        self.links.pop(child.name, None)
        self.links |= {child.name: link} if linked else {}
        self.directory.update(Member(child.name, is_syndic, linked))
        if is_syndic:
            self.directory.set_syndic_linked(child.name, linked)
        (self.dispatcher.linked if linked else self.dispatcher.unlinked)(*self.route(child))

    def parent_linked(self, link, linked):
        if not linked:
            self.uplinks.pop(link)[1].close()
            return
        parent = FollowUplink(f"{link.parent.name}:1", link.parent.epoch, link.review)
        uplink = Uplink(parent, self.store, self.directory, self.relay, link.to_parent.send)
        self.uplinks[link] = (uplink, contextlib.ExitStack())
        self.uplinks[link][1].enter_context(uplink.following())

    def receive(self, link, message):
        via, minion = self.route(link.child)
        if isinstance(message, Roster):
            self.directory.take_roster(via, message)
        elif not isinstance(message, Deliver):
            self.uplinks[link][0].receive(message, self.world.now)
        else:
            item = message.item
            item.path = [*item.path, via] if via else []
            if isinstance(item, Event):
                item.origin = minion or item.origin
                self.bus.accept(item)
            else:
                item.minion = minion or item.minion
                target = self.store.jobs.target(item.jid, item.minion)
                if target and via in target.routes:
                    self.dispatcher.report(via, item)
            if message.number:
                self.db.after_commit(lambda: link.send(Delivered([message.number])))


class SimMinion:
    def __init__(self, world, name):
        self.world, self.name, self.parents = world, name, []
        self.ledger = Ledger(MEMORY)
        self.db, self.epoch = self.ledger.db, self.ledger.epoch
        self.place = SimPlace()
        self.ledger.outbox.listeners.append(self.send_more)

    def boot(self):
        self.running, self.senders = [], {}
        self.epochs = self.ledger.epochs = Epochs(self.db, lambda: self.world.now)
        self.ledger.events.renew()
        self.ledger.resume(self.place)
        self.intake = Intake(self.ledger, self, lambda: self.world.now)
        self.intake.has_several_masters = len(self.parents) > 1
        for entry in self.ledger.unfinished():
            self.intake.finish(Result(entry.jid, "interrupted"))

    def crash(self):
        self.db.abandon(StoreError("crashed"))

    def send_more(self):
        for sender in list(self.senders.values()):
            sender.send_more()

    def run_inline(self, job):
        return None

    def start(self, job, source, start_by=None):
        self.world.starts[job.jid, self.name] += 1
        self.running.append(job.jid)

    def finish_one(self):
        if self.running:
            self.intake.finish(Result(self.running.pop(0), "succeeded"))

    def send_event(self, tag):
        event = self.ledger.events.event(tag, pack({}))
        self.ledger.outbox.put(event, [f"{parent.name}:1" for parent in self.parents])
        self.db.after_commit(lambda: self.world.events.append((self, tag)))

    def parent_linked(self, link, linked):
        self.senders.pop(link, None)
        if linked:
            self.ledger.review(f"{link.parent.name}:1", link.review)
            self.senders[link] = OutboxSender(self.ledger.outbox, link.to_parent.send)
            self.senders[link].start_over([f"{link.parent.name}:1", link.parent.epoch])

    def receive(self, link, message):
        if isinstance(message, Delivered):
            self.senders[link].confirm(message.numbers)
        elif isinstance(message, Assign):
            self.intake.assign(message, link.to_parent)
        else:
            self.intake.inquire(message, link.to_parent)


class World:
    def __init__(self, seed):
        self.seed, self.dice, self.now = seed, random.Random(seed), 0.0
        self.in_flight, self.links = [], {}
        self.starts, self.jobs, self.events = Counter(), [], []
        self.masters = [SimMaster(self, f"site{n}") for n in range(self.dice.randint(2, 6))]
        self.minions = [SimMinion(self, f"host{n}") for n in range(self.dice.randint(1, 4))]
        self.nodes, self.edges = self.masters + self.minions, []
        for rank, node in enumerate(self.nodes[1:], 1):
            above = self.masters[:rank][-2:] if node in self.masters else self.masters
            for parent in self.dice.sample(above, min(len(above), self.dice.choice((1, 1, 2)))):
                self.join(node, parent)
        if self.dice.random() < 0.3:
            self.join(self.masters[self.dice.randrange(len(self.masters) - 1)], self.masters[-1])
        for node in self.nodes:
            node.boot()

    def join(self, child, parent):
        child.parents.append(parent)
        grant = "*" if isinstance(child, SimMaster) else None
        parent.accepted[child.name] = SimpleNamespace(labels={}, syndic_grant=grant)
        self.edges.append((child, parent))

    def play(self):
        self.heal()
        moves = {
            self.publish: 5,
            self.send_event: 3,
            self.deliver: 70,
            self.commit: 45,
            self.finish_a_job: 6,
            self.mangle: 6,
            self.cut: 3,
            self.mend: 6,
            self.restart: 2,
            self.pass_time: 3,
        }
        moves |= self.more_moves()
        for move in self.dice.choices(list(moves), list(moves.values()), k=STEPS):
            move()
        for seconds in (0, 100, LOST_AFTER + 1):
            self.heal()
            self.pass_time(seconds)
        self.settle()
        return self

    def more_moves(self):
        return {}

    def publish(self, master=None, queue=False):
        master = master or self.dice.choice([self.masters[0], *self.masters])
        jid = f"{len(self.jobs):020}"
        record = JobRecord(Job("cmd.run", jid=jid), self.now, self.now + self.dice.choice((2, 30)))
        record.queue = queue or self.dice.random() < 0.2
        routes = {minion.name: master.directory.routes(minion.name) for minion in self.minions}
        self.jobs.append((master, jid))
        master.dispatcher.publish(record, {name: vias for name, vias in routes.items() if vias})

    def send_event(self):
        self.dice.choice(self.minions).send_event(f"event/{self.dice.random()}")

    def deliver(self, in_order=False):
        if self.in_flight:
            late = not in_order and self.dice.random() < 0.3
            link, receiver, data = self.in_flight.pop(
                self.dice.randrange(len(self.in_flight)) if late else 0
            )
            if link.is_open:
                receiver.receive(link, unpack(data, WIRE))

    def commit(self):
        for node in self.dice.sample(self.nodes, 3):
            node.db.commit()

    def finish_a_job(self):
        self.dice.choice(self.minions).finish_one()

    def mangle(self):
        """Drop a message, or duplicate it."""
        if self.in_flight:
            message = self.in_flight.pop(self.dice.randrange(len(self.in_flight)))
            self.in_flight += [message] * self.dice.choice((0, 2))

    def cut(self, edge=None, crashed=None):
        if link := self.links.pop(edge or self.dice.choice(self.edges), None):
            link.is_open = False
            if link.child is not crashed and link.is_welcomed:
                link.child.parent_linked(link, False)
            if link.parent is not crashed:
                link.parent.child_linked(link, False)

    def mend(self, edge=None):
        """A link that is made at random may break again before its Welcome arrives."""
        breaks = not edge and self.dice.random() < 0.15
        edge = edge or self.dice.choice(self.edges)
        if edge not in self.links:
            self.links[edge] = link = Link(self, *edge)
            link.parent.welcome(link)
            if not breaks:
                link.is_welcomed = True
                link.child.parent_linked(link, True)
            link.parent.child_linked(link, True)
            if breaks:
                self.cut(edge)

    def restart(self):
        node = self.dice.choice(self.nodes)
        self.stop(node)
        node.boot()

    def stop(self, node):
        node.crash()
        for edge in self.edges:
            if node in edge:
                self.cut(edge, crashed=node)

    def pass_time(self, seconds=1.5):
        self.now += seconds
        for master in self.masters:
            list(master.dispatcher.check_deadlines_in_steps())

    def heal(self):
        """Make every link anew, as heartbeats would after its faults, and let all come to rest."""
        for edge in self.edges:
            self.cut(edge)
            self.mend(edge)
        self.settle()

    def settle(self):
        for _ in range(200):
            for minion in self.minions:
                minion.finish_one()
            for node in self.nodes * 2:
                node.db.commit()
            if not self.in_flight and not any(minion.running for minion in self.minions):
                return
            for _ in range(len(self.in_flight)):
                self.deliver(in_order=True)
        raise AssertionError(f"world {self.seed} storms: its messages never stop")

    def above(self, node):
        found, frontier = set(), list(node.parents)
        while frontier:
            if (master := frontier.pop()) not in found:
                found.add(master)
                frontier += master.parents
        return found

    def results(self):
        return [(m, result) for m, jid in self.jobs for result in m.store.jobs.results(jid)]

    def broken_promises(self):
        publishers = {jid: master for master, jid in self.jobs}
        for (jid, minion), count in self.starts.items():
            if count > 1:
                yield f"{jid} started {count} times on {minion}"
            if (verdicts := publishers[jid].verdicts[jid, minion]) != 1:
                yield f"{jid} ran on {minion} and has {verdicts} results"
        for _, result in self.results():
            if result.state in OPEN_STATES:
                yield f"{result.jid} never ended on {result.minion}"
            if (
                result.state in ("expired", "unreachable")
                and self.starts[result.jid, result.minion]
            ):
                yield f"{result.jid} ran on {result.minion} but is {result.state}"
        for minion, tag in self.events:
            for master in self.above(minion):
                if master.events[tag] != 1:
                    yield f"{tag} was accepted {master.events[tag]} times by {master.name}"

    def happenings(self):
        """What this world exercised, to show that the checks have something to bite on."""
        yield from (result.state for _, result in self.results())
        for master in self.masters:
            yield "cycle" if master in self.above(master) else ""
            yield "diamond" if len(master.parents) > 1 else ""
            depths = (len(member.path) for member in master.directory.members())
            yield "four levels" if max(depths, default=0) >= 3 else ""
