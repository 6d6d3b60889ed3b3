"""Building the parts of a master, and giving each the others that it uses."""

import time
from collections.abc import Iterable
from contextlib import AsyncExitStack

from saltern import __version__
from saltern.config import MasterConfig
from saltern.daemon.fork_server import ForkServer
from saltern.daemon.requests import Handlers, Table
from saltern.daemon.running import Tasks
from saltern.link.address import parse_addresses
from saltern.link.keys import own_key
from saltern.logs import Log, Throttled
from saltern.master.access.operators import Operator, for_owner
from saltern.master.access.publisher_acl import PublisherAcl
from saltern.master.bus import Bus, Listener
from saltern.master.cluster.leadership import Coordination
from saltern.master.cluster.single_master import SingleMaster
from saltern.master.features import site_jobs
from saltern.master.features.event_return import EventQueue
from saltern.master.features.health import HealthRecorder
from saltern.master.features.mine import MineService
from saltern.master.features.peers import Peers
from saltern.master.features.pins import Pins
from saltern.master.features.reactor.managing import ManagedReactor, reactor_config
from saltern.master.features.reactor.service import Reactor
from saltern.master.features.rollouts.service import Rollouts
from saltern.master.features.schedules import ScheduleMonitor
from saltern.master.fleet.directory import Directory
from saltern.master.fleet.heartbeats import Heartbeats
from saltern.master.fleet.keyring import KeyRing
from saltern.master.fleet.matching import Matcher
from saltern.master.fleet.membership import Membership
from saltern.master.fleet.presence import Presence
from saltern.master.fleet.sessions import Session, Sessions
from saltern.master.fleet.storage_quota import StorageQuota
from saltern.master.jobs.arguments import SecretArguments
from saltern.master.jobs.dispatch import Dispatcher
from saltern.master.jobs.publishing import Publisher
from saltern.master.jobs.relay import Relay
from saltern.master.jobs.runner_jobs import RunnerRecorder
from saltern.master.jobs.watchers import Watchers
from saltern.master.requests.deliveries import Deliveries
from saltern.master.requests.events import EventRequests
from saltern.master.requests.files import FileService
from saltern.master.requests.gate import Gate, MessageHandlers
from saltern.master.requests.inventory import InventoryRequests
from saltern.master.requests.progress import LiveUpdates
from saltern.master.requests.publishing import PublishRequests
from saltern.master.requests.revoking import Revocations
from saltern.master.requests.runner_requests import RunnerRequests
from saltern.master.requests.syndic import SyndicRequests
from saltern.master.requests.uploads import Uploads
from saltern.master.workers.approvals import Approvals
from saltern.master.workers.pillar_pool import PillarPool
from saltern.master.workers.pool import Workers
from saltern.master.workers.runner_pool import RunnerPool
from saltern.messages.automation import ManageReactor
from saltern.messages.base import PROTOCOL_VERSION
from saltern.messages.files import PushChunk
from saltern.messages.health import SCHEDULES, THE_MASTER
from saltern.messages.hierarchy import Roster
from saltern.messages.keys import RevokeKey
from saltern.messages.link import (
    TREE_SETTINGS,
    Deliver,
    FetchPillar,
    GrainsChanged,
    Heartbeat,
    Progress,
    Revealed,
    Switch,
    Welcome,
)
from saltern.messages.mine import ChangeMine, ReadMine
from saltern.messages.operator import CheckHealth, ReloadKeys
from saltern.messages.peers import PeerPublish, PeerRun
from saltern.messages.pins import KeepRevision, ReadPin
from saltern.messages.rollouts import StartRollout, SteerRollout
from saltern.messages.upgrade import Restarting
from saltern.store.keys import KeyStore
from saltern.store.master import MasterStore
from saltern.store.pillars import PillarCache
from saltern.store.sealing import Sealer

log = Log(__name__)


class Master:
    """A master without its sockets. Only start-up code sees this object; no part is given it.

    `cleanup` is unwound when the master stops.
    """

    def __init__(
        self, config: MasterConfig, store: MasterStore, keys: KeyStore, cleanup: AsyncExitStack
    ) -> None:
        self.config, self.store, self.cleanup = config, store, cleanup
        self.tasks = Tasks()
        self.bus = Bus(store, _parents(config))
        self.node_requests: Table[Session] = Table("master")
        self.operator_requests: Table[Operator] = Table("master")

        self.keyring = KeyRing(config, keys, self.bus)
        self.sessions = Sessions()
        self.directory = Directory(store, self.keyring)

        self.dispatcher = Dispatcher(store, self.sessions.hop, time.time, config.job_lost_after)
        self.sealer = Sealer(own_key(config.pki_dir, "master"), store.minions)
        self.pillars = PillarCache(store.minions, self.sealer)
        self.directory.pillar_with_secrets = self.pillars.with_secrets
        self.arguments = SecretArguments(config, store, self.sealer, time.time)
        self.dispatcher.conceal = self.arguments.conceal
        self.dispatcher.real_job = self.arguments.real_job
        self.watchers = Watchers(self.bus)
        self.dispatcher.observers.append(self.watchers.fire_return_event)
        self.dispatcher.commit_observers.append(self.watchers.show_result)
        self.publisher = Publisher(
            store, self.directory, self.dispatcher, self.watchers, config.nodegroups, self.tasks
        )
        self.acl = PublisherAcl(config, self.directory)

        self.membership = Membership(store, self.keyring, self.directory, self.dispatcher)
        self.coordination = self._coordination()
        self.membership.forget_revoked()

    def start(self, fork_server: ForkServer) -> tuple[Presence, Gate]:
        """Install every request handler and feature, and give what the link is to call."""
        config, runners = self.config, RunnerPool(fork_server, self.config.max_worker_memory_mb)
        files = FileService(config, self.store)
        self.cleanup.callback(files.close)
        if config.gitfs_remotes or any("git" in source for source in config.ext_pillar):
            from saltern.master.features.git_remotes import keep_fetching

            self.tasks.start(keep_fetching(config))
        approvals = Approvals(self.store, self.bus, lambda minion: minion in self.keyring.accepted)
        approvals.approve_stored_grains(self.directory.own_members())
        self.dispatcher.observers.append(approvals.note_job)
        pillar = PillarPool(config, self.keyring, self.store, self.pillars, approvals, fork_server)
        self._retire_when_idle(pillar.workers, every=10)
        self.node_requests.add({FetchPillar: pillar.fetch, **files.handlers()})
        expect_restart = self.dispatcher.expect_restart
        self.node_requests.add({Restarting: lambda node, it: expect_restart(node.id, it.seconds)})

        self.node_requests.add({RevokeKey: Revocations(config, self.keyring, self.tasks).ask})
        self.tasks.every(2, self.arguments.sweep)

        self._add_uploads()
        self._add_operator_requests(runners)
        self._add_syndic_support()
        self._add_mine_and_peers(runners)
        self._add_health_and_schedules(runners)
        self._add_pins_and_rollouts()
        if with_reactor := reactor_config(config):
            workers = Workers(fork_server, config.max_worker_memory_mb)
            self._add_reactor(with_reactor, workers, runners)
        if config.event_return:
            self._add_event_return(Workers(fork_server, config.max_worker_memory_mb))
        if config.external_auth:
            self._add_logins(pillar)
        return self._build_gate(files)

    def start_engines(self, fork_server: ForkServer) -> None:
        """Call it once the master answers on its socket, through which engines reach it."""
        from saltern.master.features.engines import start_engines

        workers = Workers(fork_server, self.config.max_worker_memory_mb, reuse=lambda _: False)
        start_engines(self.config, workers, self.bus, self.tasks)

    def _coordination(self) -> Coordination:
        store, directory, dispatcher = self.store, self.directory, self.dispatcher
        if not store.shared:
            return SingleMaster(store.db, dispatcher, self.membership, self.tasks)
        # These need psycopg, which is an optional dependency.
        from saltern.master.cluster.clustered_master import ClusteredMaster
        from saltern.master.cluster.hops import ClusterHops
        from saltern.master.cluster.liveness import Liveness
        from saltern.master.cluster.replication import Replication
        from saltern.store.feed import Feed

        feed = Feed(store.shared, store.holder)
        dispatcher.find_hop = ClusterHops(store, feed, self.sessions, directory).find
        liveness = Liveness(store, feed, self.sessions, directory, dispatcher)
        replication = Replication(
            store, feed, self.bus, directory, dispatcher, self.watchers, self.sealer
        )
        self.sealer.announce()
        return ClusteredMaster(
            store.shared, liveness, replication, self.keyring, self.membership, self.tasks
        )

    def _build_gate(self, files: FileService) -> tuple[Presence, Gate]:
        config, store, keyring, sessions = self.config, self.store, self.keyring, self.sessions
        settings = {name: getattr(config, name) for name in TREE_SETTINGS if name in config.raw}
        heartbeats = Heartbeats(sessions, self.membership, config.heartbeat_interval)
        self.tasks.start(heartbeats.drop_silent_sessions(store.jobs.awaited_minions))

        def make_welcome() -> Welcome:
            welcome = Welcome(store.epoch, heartbeats.interval, PROTOCOL_VERSION, __version__)
            welcome.settings, welcome.has_custom_grains = settings, files.may_have_custom_grains()
            welcome.renew_after = config.link_renewal
            return welcome

        presence = Presence(
            keyring, sessions, self.membership, store.db, self.bus, self.tasks, make_welcome
        )
        keyring.listeners.append(presence.key_changed)
        quota = StorageQuota(store, self.bus, config.minion_quota_bytes)
        deliveries = Deliveries(store, self.directory, self.dispatcher, self.bus, presence, quota)
        updates = LiveUpdates(store.jobs, self.dispatcher, self.watchers)
        handlers: MessageHandlers = {
            Heartbeat: heartbeats.receive,
            Deliver: deliveries.receive,
            GrainsChanged: self.membership.grains_changed,
            Switch: presence.renewals.switch,
            Progress: updates.receive,
            Revealed: updates.receive,
            Roster: lambda syndic, roster: self.directory.take_roster(syndic.id, roster),
        }
        return presence, Gate(keyring, sessions, presence, store.db, self.node_requests, handlers)

    def _add_uploads(self) -> None:
        uploads = Uploads(self.config)
        self.cleanup.callback(uploads.close)
        self.tasks.every(600, uploads.prune)
        self.node_requests.add({PushChunk: uploads.receive})

    def _add_operator_requests(self, runners: RunnerPool) -> None:
        db, recorder = self.store.db, RunnerRecorder(self.store, self.bus, self.config)
        runners.on_start, runners.on_end = recorder.started, recorder.ended
        self.operator_requests.add(PublishRequests(self.acl, self.publisher).handlers())
        self._add_for_owner(
            {
                **EventRequests(self.bus, db).handlers(),
                **InventoryRequests(self.store, self.directory).handlers(),
                **RunnerRequests(runners, recorder, db, self.tasks).handlers(),
                ReloadKeys: lambda *_: self.keyring.catch_up(),
                CheckHealth: lambda *_: bool(db.row("SELECT 1 FROM identity")),
            }
        )

    def _add_syndic_support(self) -> None:
        store, parents, cycle_log = self.store, self.bus.parents, Throttled(log, interval=3600)
        keep_jobs = self.config.keep_jobs_seconds
        relay = Relay(store, self.dispatcher, self.directory, time.time, keep_jobs)
        relay.on_new_job, self.watchers.on_update = self.watchers.fire_new_event, relay.pass_up
        if parents:
            store.outbox.readdress(parents)
        self._add_for_owner(SyndicRequests(store, self.directory, relay, parents).handlers())

        def report_cycle(syndic: str) -> None:
            message = "The syndics form a cycle: this master is both above and below %s"
            if cycle_log.error(syndic, message, syndic):
                self.bus.fire(f"salt/syndic/{syndic}/cycle", {"id": syndic})

        self.directory.on_cycle = report_cycle

    def _add_mine_and_peers(self, runners: RunnerPool) -> None:
        mine = MineService(self.config, self.store, Matcher(self.directory, self.config.nodegroups))
        self.node_requests.add({ChangeMine: mine.change, ReadMine: mine.read_for_minion})
        self._add_for_owner({ReadMine: mine.read_for_operator})
        peers = Peers(self.config, self.directory, self.publisher, runners)
        self.node_requests.add({PeerPublish: peers.publish, PeerRun: peers.run})

    def _add_health_and_schedules(self, runners: RunnerPool) -> None:
        facts = self.store.minions
        health = HealthRecorder(facts, self.directory)
        self.dispatcher.observers.append(health.target_changed)
        self._listen(health.listeners(has_sites=self.config.order_masters))
        if self.config.order_masters:
            self._listen([(site_jobs.TAG, site_jobs.SiteJobs(self.store, self.directory).take)])

        async def run_master_schedules() -> None:
            # A stored report must be replaced even if the last schedule was removed.
            if self.config.schedule or facts.fact(THE_MASTER, SCHEDULES):
                from saltern.master.features.master_schedules import MasterSchedules

                await MasterSchedules(self.config, self.store, self.bus, runners, self.tasks).run()

        self.coordination.while_leading(ScheduleMonitor(facts, self.directory, self.bus).run)
        self.coordination.while_leading(run_master_schedules)

    def _add_pins_and_rollouts(self) -> None:
        pins = Pins(self.config, self.store, self.sealer, self.dispatcher)
        self.cleanup.callback(pins.close)
        self.node_requests.add({KeepRevision: pins.keep, ReadPin: pins.read})
        self.coordination.while_leading(pins.run)
        self.tasks.every(600, pins.prune)
        rollouts = Rollouts(self.store, self.directory, self.publisher, self.bus)
        self.dispatcher.commit_observers.append(rollouts.target_changed)
        self._add_for_owner(
            {
                StartRollout: lambda _, request: rollouts.start(request),
                SteerRollout: lambda _, request: rollouts.steer(request),
            }
        )
        self.coordination.while_leading(rollouts.run)
        self.tasks.every(600, rollouts.prune)

    def _add_reactor(self, config: MasterConfig, workers: Workers, runners: RunnerPool) -> None:
        self._retire_when_idle(workers, every=2)
        parts = self.bus, workers, self.publisher, runners, self.tasks
        reactor = ManagedReactor(config, self.bus, lambda changed: Reactor(changed, *parts))
        self.cleanup.callback(reactor.close)
        self._add_for_owner({ManageReactor: lambda _, request: reactor.handle(request)})
        self.dispatcher.commit_observers.append(
            lambda record, result: reactor.current.causes.target_changed(record, result)
        )
        self.tasks.every(2, lambda: reactor.current.causes.prune())
        self.tasks.every(2, lambda: reactor.current.report_dropped_events())

    def _add_event_return(self, workers: Workers) -> None:
        self._retire_when_idle(workers, every=10)
        queue = EventQueue(self.config, workers)
        self.cleanup.push_async_callback(queue.close)
        self._listen([("*", queue.put)])
        self.tasks.start(queue.serve())

    def _add_logins(self, pillar: PillarPool) -> None:
        # Imported here so that a master without `external_auth` does not load them.
        from saltern.master.access.logins import Logins, TokenUser
        from saltern.master.features.metrics import MetricsCollector
        from saltern.master.requests.tokens import TokenRequests
        from saltern.messages.access import (
            IssueTicket,
            LogIn,
            LogInVerified,
            LogOut,
            OnBehalf,
            ReadMetrics,
        )

        store, directory = self.store, self.directory
        logins = Logins(self.config, store.db, directory)
        self.tasks.every(60, logins.prune)
        metrics = MetricsCollector(store, directory, self.keyring, pillar)
        self.dispatcher.observers.append(metrics.target_changed)

        allowed = TokenRequests(
            self.acl, self.publisher, directory, store.jobs, self.bus, self.operator_requests
        )
        with_token: Table[TokenUser] = Table("master")
        with_token.add({**allowed.handlers(), LogOut: lambda user, _: logins.log_out(user)})
        self.operator_requests.add(
            {
                LogIn: logins.log_in_locally,
                OnBehalf: lambda _, r: with_token.dispatch(logins.user_of(r.token), r.request),
            }
        )
        self._add_for_owner(
            {
                LogInVerified: lambda _, request: logins.log_in_verified(request),
                IssueTicket: lambda _, request: logins.issue_ticket(request),
                ReadMetrics: lambda *_: metrics.read(logins.waiting),
            }
        )

    def _add_for_owner(self, handlers: Handlers[Operator]) -> None:
        self.operator_requests.add(for_owner(handlers))

    def _listen(self, listeners: Iterable[tuple[str, Listener]]) -> None:
        for pattern, listener in listeners:
            self.cleanup.enter_context(self.bus.listening(pattern, listener))

    def _retire_when_idle(self, workers: Workers, every: float) -> None:
        self.tasks.every(every, workers.retire_idle)
        self.cleanup.callback(workers.retire_idle, 0)


def _parents(config: MasterConfig) -> list[str]:
    if not config.syndic_master:
        return []
    return list(map(str, parse_addresses(config.syndic_master, config.syndic_master_port)))
