"""Passing a node's live updates on a job to whoever watches it. They are never stored."""

from saltern.master.fleet.sessions import Session
from saltern.master.jobs.dispatch import Dispatcher
from saltern.master.jobs.watchers import Watchers
from saltern.messages.link import Progress, Revealed
from saltern.store.jobs import JobStore


class LiveUpdates:
    def __init__(self, jobs: JobStore, dispatcher: Dispatcher, watchers: Watchers) -> None:
        self._jobs, self._dispatcher, self._watchers = jobs, dispatcher, watchers

    def receive(self, session: Session, update: Progress | Revealed) -> None:
        via, minion = session.route
        update.minion = minion or update.minion  # only a syndic may name another node
        target = self._jobs.target(update.jid, update.minion)
        was_sent_to_it = target and via in target.routes and target.routes[via].epoch
        if was_sent_to_it:
            self._watchers.show_update(self._dispatcher.record(update.jid), update)
