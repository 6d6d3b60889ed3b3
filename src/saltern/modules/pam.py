"""PAM's configuration."""

import re
from typing import Any

from saltern.errors import CommandError
from saltern.modules.file.textfile import TextFile
from saltern.registry import Context, execution

_WORD = re.compile(r"\[(?:\\\]|[^]])*\]|\S+")


@execution("pam.read_file", effect="reads")
def read_file(ctx: Context, file_name: str) -> list[dict[str, Any]]:
    """List the rules of a file in /etc/pam.d. Debian's `@include` has no `control_flag`.

    Example: salt '*' pam.read_file /etc/pam.d/login
    """
    rules = []
    for line in TextFile(file_name).require_text().text.replace("\\\n", " ").splitlines():
        if not (words := _WORD.findall(line.partition("#")[0])):
            continue
        if words[0] == "@include":
            words.insert(1, "")
        if len(words) < 3:
            raise CommandError(f"{file_name} has a rule without a module: {line}")
        interface, control, module, *arguments = words
        rule = {"interface": interface, "control_flag": control.strip("[]"), "module": module}
        rules.append({**rule, "arguments": arguments})
    return rules
