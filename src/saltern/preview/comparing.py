"""What differs between two compiles of one host."""

from collections.abc import Callable, Iterator
from typing import Any, Literal

from msgspec import Struct

from saltern.messages.codec import pack, unpack
from saltern.modules.file.diffs import describe_difference
from saltern.preview.compiling import Compiled, State
from saltern.preview.contents import Content
from saltern.preview.masking import for_output
from saltern.secrecy.known import Secrets
from saltern.secrecy.shapes import evident_secrets

Kind = Literal["unchanged", "changed", "failed", "uncertain"]
Pair = tuple[Compiled, Compiled]  # with today's tree, and with the proposed one

MAX_DIFF = 2**16  # characters, for one file
HIDDEN = "<show_changes=False>"
_NOT_ALL_SHOWN = "What depends on the value of a secret is not shown as it will be."
_NO_DETAILS = "The details are not shown, since they depend on the value of a secret."
_NOTHING = Content.of(b"")


class Verdict(Struct, frozen=True):
    """It holds no secret."""

    kind: Kind
    change: dict[str, Any] = {}
    reasons: list[str] = []


def judge(real: Pair, compile_masked: Callable[[], Pair], secrets: Secrets) -> Verdict:
    """The real compiles decide. All that is shown comes from those that saw no secret."""
    kind = _classify(*real)
    if kind == "unchanged":
        return Verdict(kind)
    old, new = masked = compile_masked()
    for state in (*old.states.values(), *new.states.values()):
        secrets.add_named(state.arguments)
        secrets.add(evident_secrets([state.arguments, [f.data for f in state.files.values()]]))
    if kind == "changed":

        def shown(pair: Pair) -> dict[str, Any]:
            change: dict[str, Any] = for_output(unpack(pack(_describe(*pair))), secrets)
            return change

        change = shown(masked) if _classify(*masked) in ("changed", "unchanged") else {}
        is_exact = change and ((new is real[1] and old is real[0]) or change == shown(real))
        return Verdict(kind, change if is_exact else change | {"note": _NOT_ALL_SHOWN})
    reasons = _problems(old, new) if kind == "failed" else _needs(old, new)
    if kind == "failed" and old.problems:
        reasons = [*reasons, "It does not compile today either."]
    return Verdict(kind, reasons=for_output(reasons or [_NO_DETAILS], secrets))


def with_modules(verdict: Verdict, old: dict[str, str], new: dict[str, str]) -> Verdict:
    """Add the changes in users' Python, given its digests. No preview runs the proposed one."""
    changed = sorted(path for path in old | new if old.get(path) != new.get(path))
    if not changed or verdict.kind in ("failed", "uncertain"):
        return verdict
    if grains := [path for path in changed if path.startswith("_grains/")]:
        return Verdict("uncertain", reasons=[f"It needs the grains that {grains[0]} would give"])
    return Verdict("changed", verdict.change | {"modules": changed})


def _classify(old: Compiled, new: Compiled) -> Kind:
    if _problems(old, new):
        return "failed"
    if _needs(old, new):
        return "uncertain"
    is_same = not old.problems and _summary(old) == _summary(new)
    return "unchanged" if is_same else "changed"


def _problems(old: Compiled, new: Compiled) -> list[str]:
    """A state that would fail today too may never run, so only new failures of states count."""
    known = {state.problem.partition("\n")[0] for state in old.states.values()} | {""}
    problems = (state.problem for state in new.states.values())
    return new.problems or [each for each in problems if each.partition("\n")[0] not in known]


def _needs(old: Compiled, new: Compiled) -> list[str]:
    return [f"It needs {needs}"] if (needs := new.needs or old.needs) else []


def _summary(compiled: Compiled) -> list[Any]:
    return [
        (label, _arguments(state), _digests(state), bool(state.problem))
        for label, state in compiled.states.items()
    ]


def _arguments(state: State) -> dict[Any, str]:
    """As text, since to `==` 1 is True, and the order of keys in a value does not count."""
    return {key: ascii(value) for key, value in state.arguments.items()}


def _digests(state: State) -> dict[str, Any]:
    return {path: (file.digest, file.mode) for path, file in state.files.items()}


def _describe(today: Compiled, proposed: Compiled) -> dict[str, Any]:
    old, new = today.states, proposed.states
    altered, files = {}, dict[str, str]()
    for label, state in new.items():
        if label in old and (arguments := dict(_changed_arguments(old[label], state))):
            altered[label] = arguments
        for path, diff in _changed_files(old.get(label, State({})), state):
            files[path if files.get(path, diff) == diff else f"{path} ({label})"] = diff
    change = {
        "note": today.problems and "It does not compile today, so every state counts as added.",
        "added": {label: _shown(new[label]) for label in new if label not in old},
        "removed": [label for label in old if label not in new],
        "altered": altered,
        "mended": [x for x in new if x in old and old[x].problem and not new[x].problem],
        "files": files,
        "reordered": _moved([x for x in old if x in new], [x for x in new if x in old]),
    }
    return {key: value for key, value in change.items() if value}


def _shown(state: State) -> dict[str, Any]:
    if _is_private(state):
        return {key: state.arguments[key] for key in ("function", "sls")}
    return state.arguments


def _is_private(state: State) -> bool:
    given = state.arguments
    is_off = not given.get("show_changes", True) or not given.get("show_diff", True)
    return bool(is_off or given.get("no_log"))


def _changed_arguments(old: State, new: State) -> Iterator[tuple[str, Any]]:
    before, after = _arguments(old), _arguments(new)
    for key in (key for key in before | after if before.get(key) != after.get(key)):
        sides = {"old": old.arguments, "new": new.arguments}
        shown = {name: given[key] for name, given in sides.items() if key in given}
        yield key, HIDDEN if _is_private(old) or _is_private(new) else shown


def _changed_files(old: State, new: State) -> Iterator[tuple[str, str]]:
    for path in old.files | new.files:
        if old.files.get(path) == new.files.get(path):
            continue
        if path not in new.files:
            yield path, "No longer managed"
        elif _is_private(old) or _is_private(new):
            yield path, HIDDEN
        else:
            yield path, _diff(old.files.get(path, _NOTHING), new.files[path])


def _diff(old: Content, new: Content) -> str:
    if old.digest == new.digest:
        diff = "" if old is not _NOTHING else "Empty"
    elif old.data is None or new.data is None:
        diff = "Replace large file"
    else:
        # A last line without its end would run into the next line of the diff.
        before, after = (
            data + b"\n\\ No newline at end of file\n" * (data[-1:] not in b"\n")
            for data in (old.data, new.data)
        )
        diff = describe_difference(before, after).removeprefix("--- \n+++ \n")
    if len(diff) > MAX_DIFF:
        diff = diff[:MAX_DIFF].rpartition("\n")[0] + "\n... (the rest is left out)\n"
    return diff if new.mode in (old.mode, None) else f"mode {new.mode:04o}\n{diff}"


def _moved(old: list[str], new: list[str]) -> list[str]:
    if old == new:
        return []
    from difflib import SequenceMatcher

    blocks = SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks()
    kept = {label for _, start, size in blocks for label in new[start : start + size]}
    return [label for label in new if label not in kept]
