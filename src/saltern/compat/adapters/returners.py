"""What returners import: `salt.returners`, `salt.utils.jid` and `salt.utils.job`."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from saltern.compat.runtime import calling_runtime


def get_returner_options(
    virtualname: str,
    ret: Mapping[str, Any] | None = None,
    attrs: Mapping[str, str] | None = None,
    defaults: Mapping[str, Any] | None = None,
    profile_attr: str | None = None,
    profile_attrs: Mapping[str, str] | None = None,
    **_: Any,
) -> dict[str, Any]:
    """A returner's settings. `attrs` gives the name in the config of each one that it wants."""
    ret, defaults = ret or {}, defaults or {}
    sections = [virtualname]
    if alternative := ret.get("ret_config"):
        sections.insert(0, f"{alternative}.{virtualname}")
    options = {}
    for option, name in (attrs or {}).items():
        values = (_setting(section, name) for section in sections)
        if (value := next((v for v in values if v not in (None, "")), None)) is not None:
            options[option] = value
        elif option in defaults:
            options[option] = defaults[option]
    if profile_attr and options.get(profile_attr) and (profile := _option(options[profile_attr])):
        for option, name in (profile_attrs or {}).items():
            options[option] = profile.get(f"{virtualname}.{name}")
    return options | dict(ret.get("ret_kwargs", {}))


def _setting(section: str, name: str) -> Any:
    nested = _option(section)
    if isinstance(nested, dict) and name in nested:
        return nested[name]
    return _option(f"{section}.{name}")


def _option(key: str) -> Any:
    return calling_runtime().ctx.call("config.option", key)


def gen_jid(opts: Any = None) -> str:
    return f"{datetime.now(UTC):%Y%m%d%H%M%S%f}"


def get_keep_jobs_seconds(opts: Mapping[str, Any]) -> int:
    return int(opts.get("keep_jobs_seconds", 86400))


def format_jid_instance(jid: str, job: Mapping[str, Any]) -> dict[str, Any]:
    """A stored job, as `jobs.list_jobs` shows it."""
    started = datetime.strptime(jid[:20], "%Y%m%d%H%M%S%f")
    return {
        "Function": job.get("fun", "unknown-function"),
        "Arguments": list(job.get("arg", [])),
        "Target": job.get("tgt", "unknown-target"),
        "Target-type": job.get("tgt_type", "list"),
        "User": job.get("user", "root"),
        **({"Metadata": job["metadata"]} if "metadata" in job else {}),
        "StartTime": f"{started:%Y, %b %d %H:%M:%S.%f}",
    }


def format_jid_instance_ext(jid: str, job: Mapping[str, Any]) -> dict[str, Any]:
    return format_jid_instance(jid, job) | {"JID": jid}
