"""The `ini.*` functions. A file that does not exist reads as an empty one."""

from typing import Any

from saltern.modules.file.textfile import TextFile
from saltern.modules.ini.document import IniDocument
from saltern.registry import Context, ReadContext, execution


def parse_ini(file: TextFile, separator: str) -> IniDocument:
    return IniDocument(file.require_text().text if file.exists else "", separator)


@execution("ini.get_ini", effect="reads")
def get_ini(
    ctx: ReadContext, file_name: str, separator: str = "=", encoding: str | None = None
) -> dict[str, Any]:
    """Return a whole file: its top-level options, and a mapping for each section.

    Example: salt '*' ini.get_ini /etc/app.ini
    """
    ini = parse_ini(TextFile(file_name, encoding), separator)
    return {**ini.options(None), **{name: ini.options(name) for name in ini.section_names()}}


@execution("ini.get_section", effect="reads")
def get_section(
    ctx: ReadContext,
    file_name: str,
    section: str,
    separator: str = "=",
    encoding: str | None = None,
) -> dict[str, str]:
    """Return a section's options; none if it is not there.

    Example: salt '*' ini.get_section /etc/app.ini server
    """
    return parse_ini(TextFile(file_name, encoding), separator).options(section)


@execution("ini.get_option", effect="reads")
def get_option(
    ctx: ReadContext,
    file_name: str,
    section: str | None,
    option: str,
    separator: str = "=",
    encoding: str | None = None,
) -> str | None:
    """Return an option's value, or None. With the section None, it is a top-level option.

    Example: salt '*' ini.get_option /etc/app.ini server port
    """
    return parse_ini(TextFile(file_name, encoding), separator).options(section or None).get(option)


@execution("ini.set_option", effect="writes")
def set_option(
    ctx: Context,
    file_name: str,
    sections: Any = None,
    separator: str = "=",
    encoding: str | None = None,
    no_spaces: bool = False,
) -> dict[str, Any]:
    """Set options, and return each changed one's value before and after.

    sections: `{section: {option: value}}`, and `{option: value}` for top-level options.
    no_spaces: write `option=value`.

    Example: salt '*' ini.set_option /etc/app.ini '{server: {port: 8080}}'
    """
    with TextFile.locked(ctx, file_name, encoding) as file:
        ini = parse_ini(file, separator)
        changes = ini.update(sections)
        if changes or not file.exists:
            file.write(ctx, ini.dump(no_spaces))
    return changes


@execution("ini.remove_option", effect="writes")
def remove_option(
    ctx: Context,
    file_name: str,
    section: str | None,
    option: str,
    separator: str = "=",
    encoding: str | None = None,
) -> str | None:
    """Remove an option, and return the value that it had, or None.

    Example: salt '*' ini.remove_option /etc/app.ini server debug
    """
    with TextFile.locked(ctx, file_name, encoding) as file:
        ini = parse_ini(file, separator)
        if (value := ini.remove_option(section or None, option)) is not None:
            file.write(ctx, ini.dump())
    return value


@execution("ini.remove_section", effect="writes")
def remove_section(
    ctx: Context, file_name: str, section: str, separator: str = "=", encoding: str | None = None
) -> dict[str, str] | None:
    """Remove a section, and return the options that it had, or None.

    Example: salt '*' ini.remove_section /etc/app.ini legacy
    """
    with TextFile.locked(ctx, file_name, encoding) as file:
        ini = parse_ini(file, separator)
        if (options := ini.remove_section(section)) is not None:
            file.write(ctx, ini.dump())
    return options
