"""`highstate`: a report on a state run that changed or failed, in a file or by mail."""

import html
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from saltern.daemon.returners.common import Records, as_json, option
from saltern.dialect.dumping import dump_yaml
from saltern.dialect.values import as_names
from saltern.errors import ArgumentError
from saltern.host.files import replace_file
from saltern.registry import Context

_COLOURS = {"failed": "red", "changed": "green", "unchanged": "blue"}


def highstate(ctx: Context, function: str, records: Records) -> None:
    if function != "returner":
        raise ArgumentError("it takes the results of state runs, and no events")
    setting, result = partial(option, ctx, "highstate"), records[0]
    if not result["fun"].startswith("state."):
        return
    states = _states(result["return"])
    kinds = [state["__style__"] for state in states]
    has_failed = "failed" in kinds or bool(result.get("retcode"))
    if not (
        setting("report_everything", False)
        or (setting("report_changes", True) and "changed" in kinds)
        or (setting("report_failures", True) and has_failed)
    ):
        return
    report = _report(result, states)
    if extra := setting("failure_function" if has_failed else "success_function"):
        report.insert(0, {"extra": [{extra: _pairs(ctx.secrets.redact(ctx.call(extra)))}]})
    writers: dict[str, Callable[[Any], str]] = {"json": as_json, "html": _page}
    writers["yaml"] = partial(dump_yaml, default_flow_style=False)
    if (form := setting("report_format", "yaml")) not in writers:
        raise ArgumentError("highstate.report_format must be yaml, json or html")
    text = writers[form](report)
    if setting("report_delivery", "file") == "file":
        path = _with_grains(ctx, setting("file_output", f"{ctx.config.cachedir}/highstate.rpt"))
        replace_file(path, text.encode(), mode=0o600)
    else:
        _mail(ctx, text, "html" if form == "html" else "plain", has_failed)


def _states(value: Any) -> list[dict[str, Any]]:
    found = value.items() if isinstance(value, dict) else ()
    ran = [(tag.split("_|-"), each) for tag, each in found if str(tag).count("_|-") >= 3]
    states = []
    for (module, state_id, *name, function), each in ran:
        facts = {"function": f"{module}.{function}", "name": "_|-".join(name)}
        facts |= {key: each.get(key, "") for key in ("result", "duration", "comment")}
        more = {"changes": _pairs(each.get("changes")), "started": each.get("start_time")}
        kind = (
            "failed" if each["result"] is False else "changed" if more["changes"] else "unchanged"
        )
        rows = facts | {key: value for key, value in more.items() if value}
        states.append({state_id: [{key: rows[key]} for key in rows], "__style__": kind})
    return states


def _report(result: dict[str, Any], states: list[dict[str, Any]]) -> list[dict[str, Any]]:
    kinds, value = [state["__style__"] for state in states], result["return"]
    counts = [{kind: kinds.count(kind), "__style__": kind} for kind in _COLOURS]
    duration = sum(each.get("duration") or 0 for each in value.values()) if states else 0
    job = {"function": result["fun"], "arguments": result.get("fun_args")}
    job |= {key: result.get(key) for key in ("jid", "success", "retcode")}
    return [
        {"stats": [{"total": len(states)}, *counts, {"duration": duration}]},
        {"job": [{key: job[key]} for key in job]},
        {"states": states} if states else {"errors": value},
    ]


def _pairs(value: Any) -> Any:
    return [{k: _pairs(v)} for k, v in value.items()] if isinstance(value, dict) else value


def _page(report: Any) -> str:
    return f"<html><body>{_html(report)}</body></html>\n"


def _html(value: Any) -> str:
    if isinstance(value, list):
        return f"<table>{''.join(map(_row, value))}</table>"
    return f'<span style="white-space:pre-wrap">{html.escape(str(value))}</span>'


def _row(item: Any) -> str:
    cells = dict(item) if isinstance(item, dict) else {"": item}
    colour = _COLOURS.get(str(cells.pop("__style__", "")), "inherit")
    inner = "".join(f"<td>{_html(key)}</td><td>{_html(cells[key])}</td>" for key in cells)
    return f'<tr style="color:{colour};vertical-align:top">{inner}</tr>'


def _with_grains(ctx: Context, text: Any) -> str:
    return re.sub(r"\{(\w+)\}", lambda found: str(ctx.grains.get(found[1], "")), str(text))


def _mail(ctx: Context, text: str, subtype: str, has_failed: bool) -> None:
    import smtplib
    import ssl
    from email.message import EmailMessage

    setting, message = partial(option, ctx, "highstate"), EmailMessage()
    if not all(setting(f"smtp_{name}") for name in ("server", "sender", "recipients")):
        raise ArgumentError("mail needs highstate.smtp_server, smtp_sender and smtp_recipients")
    outcome = "failure" if has_failed else "success"
    subject = _with_grains(ctx, setting(f"smtp_{outcome}_subject", f"Installation {outcome}"))
    message["Subject"], message["From"] = " ".join(subject.split()), setting("smtp_sender")
    message["To"] = ", ".join(as_names(setting("smtp_recipients")))
    message.set_content(text, subtype)
    with smtplib.SMTP(setting("smtp_server"), int(setting("smtp_port", 25)), timeout=15) as smtp:
        if setting("smtp_tls"):
            smtp.starttls(context=ssl.create_default_context(cafile=ctx.config.ca_bundle))
        if user := setting("smtp_username"):
            smtp.login(user, str(setting("smtp_password", "")))
        smtp.send_message(message)
