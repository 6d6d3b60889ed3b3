"""Versions of Python, built by pyenv."""

from msgspec import structs

from saltern.modules.pyenv import version_name
from saltern.ops import Call
from saltern.registry import Change, Plan, ReadContext, Step, state
from saltern.states._calls import ask, given


@state("pyenv.install_pyenv")
def install_pyenv(ctx: ReadContext, name: str, user: str | None = None) -> Plan:
    """Keep pyenv itself installed.

    Example:
        pyenv:
          pyenv.install_pyenv:
            - user: app
    """
    question = _call("is_installed", user)
    if found := ask(ctx, question):
        return Plan(comment="pyenv is already installed")
    step = _step(_call("install", user), "pyenv", "Installed")
    return Plan([structs.replace(step, expect=question.answering(found))])


@state("pyenv.installed")
def installed(ctx: ReadContext, name: str, default: bool = False, user: str | None = None) -> Plan:
    """Keep a version of Python, and pyenv with it. Give the version in full.

    Example:
        python-3.13.1:
          pyenv.installed:
            - default: true
    """
    version, question = version_name(name), _call("versions", user)
    steps = list(install_pyenv(ctx, name, user).steps)
    if version not in (found := ask(ctx, question)):
        step = _step(_call("install_python", user, version), version, "Installed")
        steps.append(structs.replace(step, expect=question.answering(found)))
    if default and ask(ctx, _call("get_default", user)) != version:
        steps.append(_default(version, user))
    return Plan(steps, "Requested python exists.")


@state("pyenv.absent")
def absent(ctx: ReadContext, name: str, user: str | None = None) -> Plan:
    """Keep a version of Python removed. If it was the default, the system's takes its place.

    Example:
        python-3.8.20: pyenv.absent
    """
    version, question = version_name(name), _call("versions", user)
    if version not in (found := ask(ctx, question)):
        return Plan(comment=f"python {version} is already absent")
    step = _step(_call("uninstall_python", user, version), version, "Uninstalled")
    first = [_default("system", user)] if ask(ctx, _call("get_default", user)) == version else []
    return Plan([*first, structs.replace(step, expect=question.answering(found))])


def _call(function: str, user: str | None, *args: str) -> Call:
    return Call.of(f"pyenv.{function}", *args, **given(runas=user))


def _step(call: Call, what: str, outcome: str) -> Step:
    predicted = Change(f"{what} is set to be {outcome.lower()}", {what: outcome})
    return Step(
        op=call, predicted=predicted, done=Change(f"{what} {outcome.lower()}", {what: outcome})
    )


def _default(version: str, user: str | None) -> Step:
    return Step(
        op=_call("default", user, version),
        predicted=Change(f"{version} is set to be the default", {"default": version}),
        done=Change(f"{version} is the default", {"default": version}),
    )
