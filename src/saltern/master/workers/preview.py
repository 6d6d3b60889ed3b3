"""Previewing one host after another, in a worker."""

import sys
from functools import cached_property

from msgspec import Struct, structs

from saltern import logs
from saltern.config import MasterConfig
from saltern.dialect.merging import copy_data
from saltern.engine.top import Matches
from saltern.errors import SalternError
from saltern.master.workers.preview_pillar import Pillar, Pillars
from saltern.messages.codec import unpack
from saltern.preview.comparing import Pair, Verdict, judge, with_modules
from saltern.preview.compiling import Compiled, compile_host, match_top
from saltern.preview.masking import with_stand_ins
from saltern.preview.offsite import Host, offsite_context
from saltern.preview.proposal import Proposal, proposed_states
from saltern.preview.reuse import Record, Records
from saltern.preview.trees import Remembered, synced_files
from saltern.registry import Context
from saltern.render.inputs import recorder_of
from saltern.render.inputs.record import Inputs, fingerprint
from saltern.render.inputs.recorder import Recorder
from saltern.tree.sources import StateTree

log = logs.Log(__name__)

_GUESSED = "It needs an encrypted value that was not decrypted, for its pillar"


class PreviewTask(Struct):
    proposal: Proposal
    host: Host


class PreviewReply(Struct):
    verdict: Verdict
    has_same_pillar: bool = False
    ran_user_code: bool = False


class _Side:
    """A host under one of the two trees. Its top file is always matched afresh."""

    def __init__(self, ctx: Context | Compiled) -> None:
        self.ctx = None if isinstance(ctx, Compiled) else ctx
        self.top = ctx if isinstance(ctx, Compiled) else match_top(ctx)
        self.compiled, self.inputs = Compiled(), Inputs(unrepeatable=["the top file"])

    def compile(self, like: "_Side | None" = None) -> Compiled:
        """Take over the result of another side, if all that it used is the same here."""
        if self.ctx is None or isinstance(self.top, Compiled):
            assert isinstance(self.top, Compiled)
            self.compiled = self.top
        elif like and like.top == self.top and like.inputs.hold_for(self.ctx):
            self.compiled, self.inputs = like.compiled, like.inputs
        else:
            recorder = recorder_of(self.ctx)
            assert isinstance(recorder, Recorder)
            with recorder.recording() as self.inputs:
                self.compiled = compile_host(self.ctx, self.top)
        return self.compiled


class Previewer:
    """Without `is_master`, as in CI, not even today's pillar may run anything."""

    def __init__(self, config: MasterConfig, proposal: Proposal, is_master: bool = True) -> None:
        self._config, self._proposal, self._is_master = config, proposal, is_master
        self._records = Records(config.cachedir)

    @cached_property
    def _trees(self) -> tuple[Remembered, Remembered]:
        old = Remembered(StateTree(self._config).open())
        is_proposed = self._proposal.states
        return old, Remembered(
            proposed_states(self._config, self._proposal)
        ) if is_proposed else old

    @cached_property
    def _synced(self) -> list[dict[str, str]]:
        return [synced_files(tree) for tree in self._trees]

    def preview(self, host: Host) -> PreviewReply:
        try:
            with logs.silenced():  # a template could log a secret in any form
                pillars = Pillars(self._config, self._proposal, host, self._is_master)
                verdict = with_modules(self._judge(host, pillars), *self._synced)
        except SalternError as error:  # a tree cannot be read
            return PreviewReply(Verdict("failed", reasons=[str(error)]))
        except Exception as error:  # its text could quote a secret
            log.exception("The preview of %s failed unexpectedly", host.id)
            cause = f"Its compile raised {type(error).__name__}"
            return PreviewReply(Verdict("failed", reasons=[cause]))
        return PreviewReply(verdict, pillars.are_same, "saltern.compat.runtime" in sys.modules)

    def _judge(self, host: Host, pillars: Pillars) -> Verdict:
        if not self._proposal.states and pillars.are_same:
            return Verdict("unchanged")
        old, new = self._open(host, (pillars.old, pillars.new), pillars.tops)
        situation = ascii((old.top, new.top, self._synced, host.grains.get("username")))
        secrets = fingerprint(sorted(pillars.secrets.values))
        for record in self._records.candidates(host.id, situation):
            if old.ctx and new.ctx and (verdict := record.verdict_for(old.ctx, new.ctx, secrets)):
                self._records.keep(host.id, situation, record)
                return verdict

        def compile_masked() -> Pair:
            hidden = structs.replace(host, grains=with_stand_ins(host.grains, pillars.secrets))
            masked_old, masked_new = self._open(hidden, pillars.masked(), pillars.tops)
            return masked_old.compile(like=old), masked_new.compile(like=new)

        today, proposed = old.compile(), new.compile(like=old)
        verdict = judge((today, proposed), compile_masked, pillars.secrets)
        if verdict.kind == "unchanged" and pillars.answers.guessed and proposed is not today:
            return Verdict("uncertain", reasons=[_GUESSED])
        is_sound = old.top == new.top and not (today.problems or today.needs)
        record = Record(old.inputs, new.inputs, verdict, is_sound, secrets)
        self._records.keep(host.id, situation, record)
        return verdict

    def _open(self, host: Host, pillars: tuple[Pillar, Pillar], tops: Matches) -> list[_Side]:
        return [
            _Side(
                pillar
                if isinstance(pillar, Compiled)
                else offsite_context(self._config, host, tree, unpack(pillar), copy_data(tops))
            )
            for tree, pillar in zip(self._trees, pillars, strict=True)
        ]
