"""The verdicts of many hosts as one result."""

import re
from typing import Any

from saltern.preview.comparing import Verdict

_CONTEXT_LINES = re.compile(r"(?m)^( |@@).*\n")


def report(verdicts: dict[str, Verdict]) -> dict[str, Any]:
    groups: dict[str, dict[str, Any]] = {}
    result: dict[str, Any] = {"changed": [], "unchanged": [], "failed": {}, "uncertain": {}}
    for host, verdict in sorted(verdicts.items()):
        if verdict.kind == "changed":
            group = groups.setdefault(_essence(verdict.change), {"hosts": [], **verdict.change})
            group["hosts"].append(host)
        elif verdict.kind == "unchanged":
            result["unchanged"].append(host)
        else:
            result[verdict.kind][host] = "\n".join(verdict.reasons)
    return result | {"changed": sorted(groups.values(), key=lambda group: -len(group["hosts"]))}


def _essence(change: dict[str, Any]) -> str:
    """Hosts get the same change even if the lines around it differ, as by their own names."""
    files = {path: _CONTEXT_LINES.sub("", diff) for path, diff in change.get("files", {}).items()}
    return ascii(change | {"files": files})
