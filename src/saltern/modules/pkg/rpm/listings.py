"""Reading what yum 3, dnf 4 and dnf 5 print."""

import re

from saltern.modules.pkg.interface import Group

_MEMBERS = r"(?i)(mandatory|default|optional|conditional) (packages|groups)"


def parse_listing(text: str) -> list[tuple[str, str]]:
    """Read rows of `name.arch version repository`, which yum wraps when they are long."""
    current = re.split(r"(?mi)^Obsoleting packages", text)[0]
    rows = re.findall(r"(?m)^(\S+\.\w+)\s+(\S+-\S+)\s+\S+ *$", current)
    return [(name, version.removeprefix("0:")) for name, version in rows]


def parse_advisories(text: str) -> dict[str, list[str]]:
    """The builds that each advisory names. An `i` before a row marks an installed one."""
    found: dict[str, list[str]] = {}
    for name, build in re.findall(
        r"(?m)^(?:i | +)?(\S+) .* (\S+-\S+-\S+\.\w+)(?: +[\d :-]+)? *$", text
    ):
        found.setdefault(name, []).append(build)
    return found


def parse_group_names(text: str) -> dict[str, bool]:
    """Whether each group is installed. dnf 5 prints a table, and the others headed lists."""
    found = {name: word == "yes" for name, word in re.findall(r"(?m)^(\S+) .* (yes|no)$", text)}
    for state, names in re.findall(r"(?mi)^(installed|available) groups:\n((?: +.*\n)*)", text):
        found |= dict.fromkeys(map(str.strip, names.splitlines()), state.lower() == "installed")
    return found


def parse_group(text: str) -> Group | None:
    """dnf 5 puts a colon before every member, and yum a sign for how it was installed."""
    fields: dict[str, list[str]] = {}
    values: list[str] = []
    for line in text.splitlines():
        key, colon, value = (part.strip() for part in line.partition(":"))
        if colon and key:
            values = fields.setdefault(key.lower(), [])
        if member := (value if colon else key if line.startswith(" ") else "").lstrip("=+-"):
            values.append(member)

    def first(*keys: str) -> str:
        return next((fields[key][0] for key in keys if fields.get(key)), "")

    if not (title := first("environment group", "group", "name")):
        return None
    group = Group(
        title, first("environment-id", "group-id", "id"), description=first("description")
    )
    for key, members in fields.items():
        if heading := re.fullmatch(_MEMBERS, key.replace("required", "mandatory")):
            setattr(group, heading[1], members)
            group.type = "environment group" if heading[2] == "groups" else group.type
    return group
