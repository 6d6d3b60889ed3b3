"""States for INI files. A file that needs no change is left exactly as it is."""

from collections.abc import Iterator
from typing import Any

from saltern.dialect.values import as_list
from saltern.modules.file.textfile import TextFile
from saltern.modules.ini.document import IniDocument, as_mapping
from saltern.modules.ini.functions import parse_ini
from saltern.registry import ArgumentGroup, Change, Plan, ReadContext, state
from saltern.states.file.editing import plan_edit
from saltern.states.file.showing import Showing


class Syntax(ArgumentGroup, frozen=True, kw_only=True):
    separator: str = "="
    encoding: str | None = None

    def open(self, path: str) -> tuple[TextFile, IniDocument]:
        file = TextFile(path, self.encoding)
        return file, parse_ini(file, self.separator)


@state("ini.options_present")
def options_present(
    ctx: ReadContext,
    name: str,
    syntax: Syntax,
    showing: Showing,
    sections: Any = None,
    strict: bool = False,
    no_spaces: bool = False,
) -> Plan:
    """Set options, creating the file and its sections as needed.

    sections: `{section: {option: value}}`, and `{option: value}` for top-level options.
    strict: remove every option and section that is not named here.
    no_spaces: write `option=value`.
    show_changes: False keeps the values out of the result, in this and the other ini states.

    If a section is there several times, an option changes wherever it is, and a new one joins the
    last. One that has different values in them is refused.

    Example:
        /etc/app.ini:
          ini.options_present:
            - sections:
                server: {port: 8080}
    """
    file, ini = syntax.open(name)
    wanted, old_sections = as_mapping(sections), ini.section_names()
    with showing.errors():
        changes = ini.update(wanted)
    notes = list(_describe(changes, wanted, old_sections))
    if strict and wanted:
        notes += _remove_others(ini, wanted, changes)
    return _plan(ctx, showing, file, ini.dump(no_spaces), changes, notes)


@state("ini.options_absent")
def options_absent(
    ctx: ReadContext, name: str, syntax: Syntax, showing: Showing, sections: Any = None
) -> Plan:
    """Remove options.

    sections: `{section: [option, ...]}`. A name without a list is a top-level option.

    Example:
        /etc/app.ini:
          ini.options_absent:
            - sections:
                server: [debug]
    """
    file, ini = syntax.open(name)
    changes: dict[str, Any] = {}
    notes = []
    for section, keys in as_mapping(sections).items():
        if not isinstance(keys, list | dict) and section in ini.options(None):
            changes[section] = ini.remove_option(None, section)
            notes.append(f"Deleted key {section}.")
            continue
        for key in map(str, keys if isinstance(keys, dict) else as_list(keys)):
            if (value := ini.remove_option(section or None, key)) is not None:
                changes.setdefault(section, {})[key] = value
                notes.append(f"Deleted key {key} in section {section}.")
    return _plan(ctx, showing, file, ini.dump(), changes, notes)


@state("ini.sections_present")
def sections_present(
    ctx: ReadContext, name: str, syntax: Syntax, showing: Showing, sections: Any = None
) -> Plan:
    """Add those of the listed sections that a file lacks, empty.

    Example:
        /etc/app.ini:
          ini.sections_present:
            - sections: [server, cache]
    """
    file, ini = syntax.open(name)
    changes = ini.update({section: {} for section in _names(sections)})
    return _plan(
        ctx,
        showing,
        file,
        ini.dump(),
        changes,
        [f"Created new section {each}." for each in changes],
    )


@state("ini.sections_absent")
def sections_absent(
    ctx: ReadContext, name: str, syntax: Syntax, showing: Showing, sections: Any = None
) -> Plan:
    """Remove the listed sections, with all that is in them.

    Example:
        /etc/app.ini:
          ini.sections_absent:
            - sections: [legacy]
    """
    file, ini = syntax.open(name)
    removed = ((section, ini.remove_section(section)) for section in _names(sections))
    changes = {section: options for section, options in removed if options is not None}
    return _plan(
        ctx, showing, file, ini.dump(), changes, [f"Deleted section {each}." for each in changes]
    )


def _names(sections: Any) -> list[str]:
    return [str(name) for name in (sections if isinstance(sections, dict) else as_list(sections))]


def _describe(changes: dict[str, Any], wanted: dict[str, Any], old: list[str]) -> Iterator[str]:
    for name, changed in changes.items():
        if not isinstance(wanted[name], dict):
            yield f"Changed key {name}."
        elif name in old:
            yield from (f"Changed key {key} in section {name}." for key in changed)
        else:
            yield f"Created new section {name}."
            yield from (f"Changed key {key} in section {name}." for key in wanted[name])


def _remove_others(ini: IniDocument, wanted: dict[str, Any], changes: dict[str, Any]) -> list[str]:
    """Remove what `wanted` does not name, add that to `changes`, and describe it."""
    notes = []
    for key in ini.options(None):
        if key not in wanted:
            changes[key] = {"before": ini.remove_option(None, key), "after": None}
            notes.append(f"Removed key {key}.")
    for section in ini.section_names():
        if not isinstance(wanted.get(section), dict):
            changes[section] = {"before": ini.remove_section(section), "after": None}
            notes.append(f"Removed section {section}.")
            continue
        for key in sorted(ini.options(section).keys() - as_mapping(wanted[section]).keys()):
            removal = {"before": ini.remove_option(section, key), "after": None}
            changes.setdefault(section, {})[key] = removal
            notes.append(f"Deleted key {key} in section {section}.")
    return notes


def _plan(
    ctx: ReadContext,
    showing: Showing,
    file: TextFile,
    text: str,
    changes: dict[str, Any],
    notes: list[str],
) -> Plan:
    if not changes:
        return Plan(comment="No anomaly detected")
    predicted = Change("".join(f"{note}\n" for note in notes))
    return plan_edit(
        ctx, file, text, predicted, showing.report(Change("Changes take effect", changes))
    )
