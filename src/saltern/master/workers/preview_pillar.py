"""One host's pillar for a preview: today's, and as an unreviewed tree would make it.

Today's is rendered as for the minion. The proposed one runs nothing: a command, a query or an
encrypted message gets the answer that it got just now for this same host.
"""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from saltern.config import MasterConfig
from saltern.errors import PillarError, TreeError
from saltern.master.workers.node import context_for_minion
from saltern.messages.codec import pack, unpack
from saltern.pillar.compiling import begin, finish
from saltern.pillar.tops import tops_for
from saltern.preview.compiling import Compiled, describe_need
from saltern.preview.masking import NEW_STAND_IN, STAND_IN, Answers, Replay, with_stand_ins
from saltern.preview.offsite import Host, NeedsHost, host_config
from saltern.preview.proposal import Proposal, proposed_pillar
from saltern.secrecy.known import Secrets
from saltern.secrecy.settings import without_secrets
from saltern.tree.backend import Backend, Layers

Pillar = bytes | Compiled  # packed, as a minion gets it; or else why there is none


class Pillars:
    def __init__(
        self, config: MasterConfig, proposal: Proposal, host: Host, is_master: bool
    ) -> None:
        own = host_config(config, host)
        self._config, self._proposal, self._host = (
            replace(config, saltenv=own.saltenv),
            proposal,
            host,
        )
        self._pillarenv = (own.saltenv if own.pillarenv_from_saltenv else None) or own.pillarenv
        self._read_today: set[tuple[str, str]] = set()
        self.answers, self.secrets = Answers(), Secrets(config)
        self.secrets.add_named(host.grains)
        self.tops: dict[str, list[str]] = {}
        self.old = self.new = self._render(self._as_today, self.secrets, may_run=is_master)
        self.answers.usual = {*self.answers.results, *self.answers.guessed}
        if proposal.pillar:
            # What this render calls a secret must not decide what is shown: that would be a signal.
            self.new = self._render(self._as_proposed, Secrets(config))

    @property
    def are_same(self) -> bool:
        return isinstance(self.old, bytes) and self.old == self.new

    def masked(self) -> tuple[Pillar, Pillar]:
        """Both with stand-ins. A proposal is rendered again, as it may have encoded a secret."""
        if not self._proposal.pillar:
            return (self._hide(self.old, self.secrets),) * 2

        def filtered(path: str, saltenv: str, data: bytes) -> bytes:
            if (path, saltenv) not in self._read_today:  # so its secrets are not known
                raise NeedsHost(path)
            return with_stand_ins(data, self.secrets)

        found, added = Secrets(self._config), Secrets(self._config)
        old = self._render(lambda tree, url: tree, Secrets(self._config), masked=True)
        choose = partial(self._as_proposed, others=lambda tree: _Filtered(tree, filtered))
        new = self._render(choose, found, masked=True)
        added.add(each for each in found.values - self.secrets.values if STAND_IN not in each)
        new = self._hide(new, added, NEW_STAND_IN)
        pair = self._hide(old, self.secrets), self._hide(new, self.secrets)
        self.secrets.add(added.values)
        return pair

    def _hide(self, pillar: Pillar, secrets: Secrets, word: str = STAND_IN) -> Pillar:
        if isinstance(pillar, Compiled):
            return pillar
        return pack(with_stand_ins(unpack(pillar), secrets, word))

    def _as_today(self, tree: Backend, url: str) -> Backend:
        def note(path: str, saltenv: str, data: bytes) -> bytes:
            self._read_today.add((path, saltenv))
            return data

        return _Filtered(tree, note) if self._proposal.pillar else tree

    def _as_proposed(
        self, tree: Backend, url: str, others: Callable[[Backend], Backend] = lambda tree: tree
    ) -> Backend:
        return proposed_pillar(self._config, self._proposal, tree, url, others)

    def _render(
        self,
        choose: Callable[[Backend, str], Backend],
        found: Secrets,
        may_run: bool = False,
        masked: bool = False,
    ) -> Pillar:
        """`found` is given the secrets that the render comes across."""
        host, hide = self._host, self.secrets if masked else None
        grains = with_stand_ins(host.grains, self.secrets) if masked else host.grains
        ctx = context_for_minion(self._config, host.id, grains)
        Replay(ctx, self.answers, may_run=may_run, may_run_python=may_run, hide=hide)
        if masked:
            ctx.opts = with_stand_ins(without_secrets(self._config, ctx.opts), self.secrets)
        try:
            render = begin(ctx, self._pillarenv, host.labels)
            render.choose_tree = choose
            packed = pack(finish(render))
            if self._config.master_tops and self.answers.usual is None:  # once, with today's
                if not may_run:
                    raise NeedsHost("master_tops")
                self.tops = tops_for(ctx)
        except PillarError as error:
            return Compiled(problems=[f"Pillar does not render. {error.detail or error}"])
        except TreeError as error:
            return Compiled(problems=[str(error)])
        except NeedsHost as error:
            return Compiled(needs=f"{describe_need(error)}, for its pillar")
        finally:
            found.add(ctx.secrets.values)
            found.decrypted |= ctx.secrets.decrypted
        return packed


class _Filtered(Layers):
    def __init__(self, tree: Backend, change: Callable[[str, str, bytes], bytes]) -> None:
        super().__init__([tree])
        self.unrecorded, self._change = tree, change

    def read(self, path: str, saltenv: str) -> bytes:
        return self._change(path, saltenv, super().read(path, saltenv))
