"""States for INI files. A file that needs no change is left exactly as it is."""

from collections.abc import Iterator
from typing import Any

from saltern.dialect.values import as_list
from saltern.modules.file.textfile import TextFile
from saltern.modules.ini.document import IniDocument, as_mapping
from saltern.modules.ini.functions import open_ini
from saltern.registry import Change, Context, state
from saltern.registry.legacy import Plan
from saltern.states.file.editing import Rewrite


@state("ini.options_present")
def options_present(
    ctx: Context,
    name: str,
    sections: Any = None,
    separator: str = "=",
    strict: bool = False,
    encoding: str | None = None,
    no_spaces: bool = False,
) -> Plan:
    """Set options, creating the file and its sections as needed.

    sections: `{section: {option: value}}`, and `{option: value}` for top-level options.
    strict: remove every option and section that is not named here.
    no_spaces: write `option=value`.

    Example:
        /etc/app.ini:
          ini.options_present:
            - sections:
                server: {port: 8080}
    """
    file, ini = open_ini(name, separator, encoding)
    wanted, old_sections = as_mapping(sections), ini.section_names()
    changes = ini.update(wanted)
    notes = list(_describe(changes, wanted, old_sections))
    if strict and wanted:
        notes += _remove_others(ini, wanted, changes)
    return _plan(file, ini.dump(no_spaces), changes, notes)


@state("ini.options_absent")
def options_absent(
    ctx: Context, name: str, sections: Any = None, separator: str = "=", encoding: str | None = None
) -> Plan:
    """Remove options.

    sections: `{section: [option, ...]}`. A name without a list is a top-level option.

    Example:
        /etc/app.ini:
          ini.options_absent:
            - sections:
                server: [debug]
    """
    file, ini = open_ini(name, separator, encoding)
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
    return _plan(file, ini.dump(), changes, notes)


@state("ini.sections_present")
def sections_present(
    ctx: Context, name: str, sections: Any = None, separator: str = "=", encoding: str | None = None
) -> Plan:
    """Add those of the listed sections that a file lacks, empty.

    Example:
        /etc/app.ini:
          ini.sections_present:
            - sections: [server, cache]
    """
    file, ini = open_ini(name, separator, encoding)
    changes = ini.update({section: {} for section in _names(sections)})
    return _plan(file, ini.dump(), changes, [f"Created new section {each}." for each in changes])


@state("ini.sections_absent")
def sections_absent(
    ctx: Context, name: str, sections: Any = None, separator: str = "=", encoding: str | None = None
) -> Plan:
    """Remove the listed sections, with all that is in them.

    Example:
        /etc/app.ini:
          ini.sections_absent:
            - sections: [legacy]
    """
    file, ini = open_ini(name, separator, encoding)
    removed = ((section, ini.remove_section(section)) for section in _names(sections))
    changes = {section: options for section, options in removed if options is not None}
    return _plan(file, ini.dump(), changes, [f"Deleted section {each}." for each in changes])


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


def _plan(file: TextFile, text: str, changes: dict[str, Any], notes: list[str]) -> Plan:
    if not changes:
        return Plan(comment="No anomaly detected")
    predicted = Change("".join(f"{note}\n" for note in notes))
    return Plan([Rewrite(file, text, predicted, Change("Changes take effect", changes))])
