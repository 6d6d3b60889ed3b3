"""Changing the reactor's entries while the master runs."""

from collections.abc import Callable
from contextlib import ExitStack

from msgspec import ValidationError, convert
from msgspec.structs import replace

from saltern.config import MasterConfig
from saltern.config.settings import Count
from saltern.daemon.engines.settings import configured_engines
from saltern.errors import CommandError, ConfigError
from saltern.master.bus import Bus
from saltern.master.features.reactor.service import Reactor
from saltern.messages.automation import ManageReactor, ReactorState


def reactor_config(config: MasterConfig) -> MasterConfig | None:
    """The settings, with those of Salt's `reactor` engine. None if there is no reactor."""
    engines = [engine for engine in configured_engines(config) if engine.module == "reactor"]
    for options in (engine.options for engine in engines):
        try:
            limits = {
                f"reactor_{key}": convert(options[key], Count)
                for key in ("worker_threads", "worker_hwm")
                if options.get(key) is not None
            }
        except ValidationError as error:
            raise ConfigError(f"engines: the reactor's limits: {error}") from None
        config = replace(config, **limits)
    return config if config.reactor or engines else None


class ManagedReactor:
    """A change makes a new reactor. The old one finishes the reactions that it has begun."""

    def __init__(
        self, config: MasterConfig, bus: Bus, make: Callable[[MasterConfig], Reactor]
    ) -> None:
        self._config, self._bus, self._make = config, bus, make
        self._state = ReactorState([{k: v} for each in config.reactor for k, v in each.items()])
        self._listening = ExitStack()
        self._start()

    def close(self) -> None:
        self._listening.close()

    def handle(self, request: ManageReactor) -> ReactorState:
        state = self._state
        entries = [each for each in state.entries if request.delete not in each] + request.add
        is_leader = state.is_leader if request.is_leader is None else request.is_leader
        if (changed := ReactorState(entries, is_leader)) != state:
            if self._config.store:
                raise CommandError("In a cluster, change 'reactor' in each master's config")
            self._state = changed
            self._start()
        return changed

    def _start(self) -> None:
        self.close()
        self.current = self._make(replace(self._config, reactor=self._state.entries))
        for pattern, listener in self.current.listeners() if self._state.is_leader else ():
            self._listening.enter_context(self._bus.listening(pattern, listener))
