"""`gpg`: decrypt every PGP message in the pillar so far."""

from saltern.pillar.rendering import Data, Rendering
from saltern.render.gpg import Decrypter
from saltern.render.source import Source
from saltern.tree.roots import Roots


def gpg(render: Rendering, options: object = None) -> None:
    files = Roots({}, render.config)
    source = Source(render.ctx, files, "", "pillar", render.config.pillarenv or "base", {})
    decrypter = Decrypter(render.config, source)
    plain: Data = decrypter.decrypt(render.ctx.pillar)
    # In place: with `pillar_merge_lists`, a merge would keep the messages in lists too.
    render.ctx.pillar.update(plain)
