"""Deciding whether pip has anything to do, without starting it where a look will tell."""

import os
import re
from collections.abc import Mapping, Sequence

from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import InvalidVersion, Version

from saltern.errors import ArgumentError
from saltern.host.inputs import operand
from saltern.host.logins import hide_logins
from saltern.host.readiness import NotReadyError
from saltern.modules.pip.environment import normalize
from saltern.modules.pip.requests import Installer, Wanted

_ARCHIVES = (".whl", ".zip", ".tar.gz", ".tgz", ".tar.bz2")


def parse_requirement(text: str) -> Requirement | None:
    """What a package's name, URL or path asks for; None if it does not name the package."""
    operand(text, "package")
    if egg := re.search(r"[#&]egg=([^&]+)", text):
        text = egg[1]
    elif wheel := re.search(r"(?:^|/)([\w.]+)-([\w.!+]+)-[^/]*\.whl(?:#.*)?$", text):
        text = f"{wheel[1]}=={wheel[2]}"
    elif text.endswith(_ARCHIVES) and " @ " not in text:
        return None
    try:
        return Requirement(text)
    except InvalidRequirement as error:
        if "/" in text or text.startswith("."):
            return None
        hint = " Write '==' before a version." if re.search(r"\w\s*=\s*\d", text) else ""
        reason = str(error).partition("\n")[0]
        raise ArgumentError(f"Invalid package {hide_logins(text)!r}: {reason}.{hint}") from None


def is_met(requirement: Requirement, installed: Mapping[str, str]) -> bool:
    version = installed.get(normalize(requirement.name))
    if version is None or not requirement.specifier:
        return version is not None
    try:
        return requirement.specifier.contains(Version(version), prereleases=True)
    except InvalidVersion:
        return False


def unmet_packages(
    installer: Installer, packages: Sequence[str], installed: Mapping[str, str]
) -> list[str]:
    options = installer.options
    requirements = {text: parse_requirement(text) for text in packages}
    if options.force_reinstall or options.ignore_installed:
        return list(packages)
    unmet, doubtful = set(), []
    for text, wanted in requirements.items():
        if wanted and wanted.marker:  # only the environment's own Python can judge it
            doubtful.append(text)
        elif not wanted or not is_met(wanted, installed):
            unmet.add(text)
        elif options.upgrade or (wanted.extras and not options.target):
            doubtful.append(text)
    if doubtful and installer.would_install(Wanted(doubtful)):
        unmet.update(doubtful)
    return [text for text in packages if text in unmet]


def has_unmet_requirements(installer: Installer, files: Sequence[str]) -> bool:
    for path in files:
        if os.path.isabs(path) and not os.path.exists(path):
            raise NotReadyError(f"The requirements file {path} does not exist")
    return bool(files) and installer.would_install(Wanted(requirements=files))


def unmet_editables(installer: Installer, sources: Sequence[str]) -> list[str]:
    """A folder that is linked in stays so. A URL may have moved on, so it is always fetched."""
    options, environment = installer.options, installer.environment
    if not sources or options.upgrade or options.force_reinstall or options.ignore_installed:
        return list(sources)
    linked = {each.get("editable_project_location") for each in environment.listing("--editable")}
    folders = {each: os.path.join(environment.cwd or "/", each) for each in sources}
    return [each for each in sources if os.path.normpath(folders[each]) not in linked]
