"""A preview on the host itself, where its templates may call any function."""

import tempfile

from saltern.dialect.merging import copy_data
from saltern.preview.comparing import Pair, Verdict, judge
from saltern.preview.compiling import Compiled, compile_host
from saltern.preview.masking import Answers, Replay, with_stand_ins
from saltern.preview.trees import Edited, Edits
from saltern.registry import Context
from saltern.registry.services import Files


def preview_here(ctx: Context, edits: Edits) -> Verdict:
    """Each distinct call runs once, and never with a stand-in for a secret."""
    pillar, answers, secrets = ctx.node.fresh_pillar(ctx), Answers(), ctx.secrets
    secrets.add_named([ctx.grains, ctx.config.raw])

    def compile_with(files: Files, masked: bool) -> Compiled:
        side = Context(ctx.config, ctx.node, ctx.job)
        data = copy_data([ctx.grains, pillar, ctx.opts])
        side.grains, side.pillar, side.opts = with_stand_ins(data, secrets) if masked else data
        side.files, hide = files, secrets if masked else None
        Replay(side, answers, may_run=not masked, may_run_python=True, hide=hide)
        return compile_host(side)

    with tempfile.TemporaryDirectory(prefix="saltern-preview-") as folder:

        def compile_both(masked: bool) -> Pair:
            proposed = Edited(ctx.files, edits, folder)
            return compile_with(ctx.files, masked), compile_with(proposed, masked)

        real = compile_both(masked=False)
        return judge(real, lambda: compile_both(masked=True) if secrets else real, secrets)
