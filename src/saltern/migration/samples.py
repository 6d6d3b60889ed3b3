"""Making up a host for each target of a top file, to compile an SLS as its own hosts would."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct

from saltern.dialect.merging import merge
from saltern.render.top import Rule, Top
from saltern.targeting.expression import Nodegroups

_PREFIXES = {"grain": "G@", "list": "L@", "nodegroup": "N@", "pcre": "E@"}
_DEEPEST_NODEGROUP = 10


class Sample(Struct, frozen=True):
    id: str | None = None
    grains: dict[str, Any] = {}
    is_real: bool = False  # the top file spells its id out


def rules_of(tops: Iterable[Top]) -> Iterator[Rule]:
    pending = [rule for top in tops for rules in top.values() for rule in rules.values()]
    for rule in pending:
        pending += [item for item in rule.items if isinstance(item, Rule)]
        yield rule


def sample_for(rule: Rule, nodegroups: Nodegroups) -> Sample:
    """A likely match for the target's first alternative. It is empty if nothing can be guessed."""
    if rule.matcher in (None, "compound", "glob"):
        words = rule.target.split()
    else:
        words = [f"{_PREFIXES[rule.matcher]}{rule.target}"] if rule.matcher in _PREFIXES else []
    for _ in range(_DEEPEST_NODEGROUP):
        words = [each for word in words for each in _expand(word, nodegroups)]
    words = words[: words.index("or")] if "or" in words else words
    host, is_real = None, False
    grains: dict[str, Any] = {}
    for before, word in zip(["", *words], words, strict=False):
        kind, _, text = word.partition("@") if word[1:2] == "@" else ("", "", word)
        if before == "not" or word in ("and", "not", "(", ")", "*"):
            continue
        if kind == "G":
            grains = merge(grains, _nested(_example(text).split(":")))
        elif kind in ("", "L"):
            host = _example(text.partition(",")[0])
            is_real = host == text.partition(",")[0]
        elif kind == "E":
            host = _example(re.sub(r"\((?:\?:)?([^|)]*)[^)]*\)|\.\*|[\\^$+]", r"\1", text))
    return Sample(host, grains, is_real)


def _expand(word: str, nodegroups: Nodegroups) -> list[str]:
    if not word.startswith("N@"):
        return [word]
    group = nodegroups.get(word[2:], [])
    if isinstance(group, str):
        return group.split()
    is_compound = any("@" in str(each) or each in ("and", "or", "not") for each in group)
    return " ".join(map(str, group if is_compound else group[:1])).split()


def _example(glob: str) -> str:
    return re.sub(r"\[(\w)[^]]*\]", r"\1", glob).replace("?", "1").replace("*", "")


def _nested(parts: list[str]) -> dict[str, Any]:
    first, *rest = parts
    return {first: _nested(rest) if len(rest) > 1 else "".join(rest)}
