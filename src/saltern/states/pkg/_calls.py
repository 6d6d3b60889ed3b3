"""The calls that change packages, in Salt's conventions, and reading what they did."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec import Struct

from saltern.modules.pkg.interface import Options, Versions
from saltern.modules.pkg.packages import Changes, difference
from saltern.modules.pkg.refreshing import Refreshes
from saltern.modules.pkg.view import PackageView
from saltern.ops import Answer, Call, Digest
from saltern.registry import Change, ReadContext, Step, reporter
from saltern.registry.overrides import accepted, declared, is_overridden
from saltern.states._calls import private_call, same_answer

_SECRET = ("env", "setopt", "sources")


class Before(Struct, frozen=True):
    """What a reporter needs to tell how a call changed the packages."""

    versions: dict[str, str]
    options: Digest

    @classmethod
    def of(cls, ctx: ReadContext, view: PackageView, names: Iterable[str]) -> "Before":
        versions = {name: view.version(name) for name in names}
        return cls(versions, ctx.contents.seal(view.options.given()))

    def view_now(self, ctx: ReadContext) -> PackageView:
        return PackageView(ctx, Options(**ctx.contents.unseal(self.options)))

    def changes(self, now: PackageView, returned: Any) -> Changes:
        """Salt's functions return their changes, but a user's may not."""
        if isinstance(returned, dict):
            return returned
        versions = ((name, old, now.version(name)) for name, old in self.versions.items())
        return {name: {"old": old, "new": new} for name, old, new in versions if old != new}


def package_call(
    ctx: ReadContext,
    function: str,
    options: Options,
    *,
    name: str | None = None,
    refresh: bool = False,
    **targets: Any,
) -> Call:
    keywords = {key: value for key, value in options.given().items() if key != "refresh"}
    keywords |= declared(ctx, function, name=name) | accepted(ctx, function, refresh=refresh)
    return private_call(ctx, function, keywords | targets, _SECRET)


def as_pkgs(versions: Mapping[str, str | None]) -> list[Any]:
    return [{name: version} if version else name for name, version in versions.items()]


def same_packages(ctx: ReadContext) -> Answer:
    return same_answer(ctx, Call.of("pkg.list_pkgs"))


def plan_refresh(ctx: ReadContext, options: Options) -> tuple[list[Step], bool]:
    """The steps before an installation, and the `refresh` to pass to it."""
    due = ctx.shared(Refreshes).is_due(options.refresh)
    if not (due and is_overridden(ctx, "pkg.refresh_db")):
        return [], due
    return [refresh_step()], False


def refresh_step(failed: str = "") -> Step:
    return Step(op=Call.of("pkg.refresh_db"), done=_refreshed(), failed=failed)


@reporter
def _refreshed(ctx: ReadContext, _: Any) -> Change:
    ctx.shared(Refreshes).record()
    return Change()


def hold_call(ctx: ReadContext, names: list[str], hold: bool) -> Call:
    function = "pkg.hold" if hold else "pkg.unhold"
    return Call.of(function, pkgs=names, **declared(ctx, function, name=only_name(names)))


def same_holds(ctx: ReadContext) -> Answer:
    return same_answer(ctx, Call.of("pkg.list_holds"))


def hold_outcome(reports: Mapping[str, Any], changes: Changes) -> Change:
    """Sum up the reports, by package, that `pkg.hold` and `pkg.unhold` return."""
    comment = "\n".join(report.get("comment", "") for report in reports.values())
    if any(report.get("result") is False for report in reports.values()):
        made = {name: changes[name] for name in changes if reports.get(name, {}).get("changes")}
        return Change(comment, made, result=False)
    return Change(comment, changes)


def only_name(names: list[str]) -> str | None:
    return names[0] if len(names) == 1 else None


def cached_versions(ctx: ReadContext, names: Sequence[str] = ()) -> Versions:
    """The versions in the package manager's cache, of at least these packages."""
    hints = accepted(ctx, "pkg.list_downloaded", names=list(names))
    return {name: list(files) for name, files in ctx.call("pkg.list_downloaded", **hints).items()}


def new_downloads(before: Versions, after: Versions) -> Changes:
    added = {name: [v for v in after[name] if v not in before.get(name, ())] for name in after}
    return difference({}, {name: versions for name, versions in added.items() if versions})
