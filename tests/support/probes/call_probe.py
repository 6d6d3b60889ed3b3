"""Reports each built-in function that runs because it was asked for, and no other.

That is a job, a direct call, or a state of the run that one of those started. A function that
another function or a template calls is not reported.
"""

import os
import sys

_LOG = os.environ.get("PROBE_CALLS")
_WRAPPERS = ("state_probe", "saltern.host.readings")  # between the engine and a state


def append_to_log(kind, name, requested):
    """`requested` is the function that was asked for: for a state, `state.apply` or the like."""
    try:
        log = os.open(_LOG, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    except OSError:  # out of this process's reach, so the call does not count
        return
    try:
        os.write(log, f"{kind} {name} {requested}\n".encode())
    finally:
        os.close(log)


def install(functions, report=append_to_log):
    """`functions` is the module `saltern.registry.functions`."""
    original = functions.BuiltIn.call

    def call(function, *args, **kwargs):
        entered = True
        try:
            return original(function, *args, **kwargs)
        except BaseException as error:
            entered = _passed_through(error, function.code)  # or its arguments were refused
            raise
        finally:
            if entered and (requested := _requested(function, sys._getframe())):
                for (kind, name), declared in list(functions._declared.items()):
                    if declared is function:
                        report(kind, name, requested)

    functions.BuiltIn.call = call


def _passed_through(error, function):
    traceback = error.__traceback__
    while traceback and traceback.tb_frame.f_code is not function.__code__:
        traceback = traceback.tb_next
    return traceback is not None


def _requested(function, probe_frame):
    """The name of the function that was asked for, or None if this call only serves another."""
    frames = []
    frame = probe_frame
    while frame := frame.f_back:
        frames.append(frame)
    outer = [each.f_locals["function"].name for each in frames if each.f_code is probe_frame.f_code]
    modules = [each.f_globals.get("__name__", "") for each in frames]
    if outer:
        is_state = function.code.__module__.startswith("saltern.states.")
        caller = next(module for module in modules if module not in _WRAPPERS)
        by_engine = is_state and caller.startswith("saltern.engine.")
        return outer[-1] if by_engine and all(n.startswith("state.") for n in outer) else None
    for frame, module in zip(frames, modules, strict=True):
        if frame.f_code.co_name == "run_function" or not module.startswith("saltern."):
            return function.name
        if not module.startswith("saltern.registry."):
            break
    return None
