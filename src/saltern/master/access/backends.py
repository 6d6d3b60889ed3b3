"""The back ends of `external_auth`: whether a password is right, and whose rules apply."""

import asyncio
import hashlib
import hmac
import json
import sys
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct

from saltern.config import MasterConfig
from saltern.dialect.patterns import id_matches
from saltern.errors import CommandError, ConfigError, describe_os_error, how_to_install
from saltern.logs import Log
from saltern.master.access.ldap_settings import read_ldap_settings

log = Log(__name__)

TICKET, OIDC = "ticket", "oidc"
BACKENDS = ("file", "ldap", OIDC, "pam", "sharedsecret", TICKET)
_TIMEOUT = 30

Field = Annotated[int, Meta(ge=1)]


class Identity(NamedTuple):
    user: str  # as the back end spells it
    groups: list[str]


class PasswordFile(Struct, forbid_unknown_fields=True, rename=lambda name: f"^{name}"):
    filename: str
    filetype: Literal["text", "htpasswd", "htdigest"] = "text"
    hashtype: Literal["plaintext", "md5", "sha256", "sha512"] = "plaintext"
    field_separator: Annotated[str, Meta(min_length=1)] = ":"
    username_field: Field = 1
    password_field: Field = 2
    realm: str = ""

    def accepts(self, user: str, password: str) -> bool:
        """It reads the file each time, so an edit needs no restart."""
        if self.filetype == "htpasswd":
            from passlib.apache import HtpasswdFile

            return bool(HtpasswdFile(self.filename).check_password(user, password))
        with open(self.filename, errors="replace", encoding="utf-8") as file:
            lines = [line.strip() for line in file]
        if self.filetype == "htdigest":
            digest = hashlib.md5(f"{user}:{self.realm}:{password}".encode()).hexdigest()
            return any(_same(line, f"{user}:{self.realm}:{digest}") for line in lines)
        if self.hashtype != "plaintext":
            password = hashlib.new(self.hashtype, password.encode()).hexdigest()
        for fields in (line.split(self.field_separator) for line in lines):
            is_whole = len(fields) >= max(self.username_field, self.password_field)
            if is_whole and fields[self.username_field - 1] == user:
                return _same(fields[self.password_field - 1], password)
        return False


class Backends:
    def __init__(self, config: MasterConfig) -> None:
        self._config = config
        for name, section in config.external_auth.items():
            _check_section(config, name, section)
        self._file = _password_file(config) if "file" in config.external_auth else None
        self._ldap = read_ldap_settings(config) if "ldap" in config.external_auth else None

    async def identify(self, eauth: str, user: str, password: str) -> Identity | None:
        """None for a wrong password."""
        if eauth == "ldap":
            found = await _ask_program("ldap", msgspec.to_builtins(self._ldap), user, password)
            return Identity(*found) if found else None
        groups = await self.check(eauth, user, password)
        return None if groups is None else Identity(user, groups)

    async def check(self, eauth: str, user: str, password: str) -> list[str] | None:
        """The user's groups, or None for a wrong password."""
        if eauth == "pam":
            service = str(self._config.raw.get("auth.pam.service") or "login")
            groups: list[str] | None = await _ask_program("pam", service, user, password)
            return groups
        if eauth == "sharedsecret":
            return [] if _same(password, self._config.sharedsecret) else None
        if eauth != "file" or not self._file:
            return None
        try:
            async with asyncio.timeout(_TIMEOUT):
                return [] if await asyncio.to_thread(self._file.accepts, user, password) else None
        except TimeoutError:
            raise _backend_error(
                "file", f"{self._file.filename}: no answer in {_TIMEOUT} s"
            ) from None
        except OSError as error:
            raise _backend_error("file", describe_os_error(error)) from None
        except ValueError as error:
            raise _backend_error("file", f"{self._file.filename}: {error}") from None

    def rules(self, eauth: str, user: str, groups: list[str]) -> list[Any]:
        """As in Salt, `*` is for those whom no other name fits, unless `permissive_acl` is set."""
        section = self._config.external_auth.get(eauth, {})
        named = [
            who
            for who in section
            if who != "*" and who[:1] != "^" and who[-1:] != "%" and id_matches(user, who)
        ]
        anyone = ["*"] if self._config.raw.get("permissive_acl") is True or not named else []
        entries = [*named, *(f"{group}%" for group in groups), *anyone]
        return [rule for who in entries for rule in section.get(who) or ()]


def _check_section(config: MasterConfig, name: str, section: dict[str, Any]) -> None:
    where = f"{config.conf_file}: external_auth: {name}"
    if name not in BACKENDS:
        log.warning("%s: Saltern lacks this back end, so nobody can log in with it", where)
        return
    if name == "sharedsecret" and not config.sharedsecret:
        raise ConfigError(f"{where}: the setting sharedsecret is empty")
    if name == "pam":
        _require("pam", f"{where}: for this, {how_to_install('api')}")
    if name == "ldap":
        _require("ldap3", f"{where}: for this, {how_to_install('ldap')}")
    for who, rules in section.items():
        if not (name == "file" and who.startswith("^")) and not isinstance(rules, list | None):
            raise ConfigError(f"{where}: {who}: expected a list of permissions")


def _password_file(config: MasterConfig) -> PasswordFile:
    where = f"{config.conf_file}: external_auth: file"
    options = {key: value for key, value in config.external_auth["file"].items() if key[:1] == "^"}
    try:
        file = msgspec.convert(options, PasswordFile, strict=False)
    except msgspec.ValidationError as error:
        raise ConfigError(f"{where}: {error}") from None
    if file.filetype == "htdigest" and not file.realm:
        raise ConfigError(f"{where}: htdigest needs a ^realm")
    if file.filetype == "htpasswd":
        _require("passlib", f"{where}: htpasswd needs the package passlib")
    return file


def _require(module: str, problem: str) -> None:
    from importlib.util import find_spec

    if not find_spec(module):
        raise ConfigError(problem)


async def _ask_program(eauth: str, *question: Any) -> Any:
    """PAM's modules and a directory may hang, leak or crash, so a check gets its own process."""
    pipe, command = asyncio.subprocess.PIPE, ["-P", "-m", f"saltern.master.access.{eauth}_check"]
    child = await asyncio.create_subprocess_exec(
        sys.executable, *command, stdin=pipe, stdout=pipe, stderr=pipe
    )
    try:
        async with asyncio.timeout(_TIMEOUT):
            out, err = await child.communicate(json.dumps(question).encode())
        return json.loads(out.splitlines()[-1])
    except TimeoutError:
        raise _backend_error(eauth, f"no answer in {_TIMEOUT} s") from None
    except (ValueError, IndexError):
        raise _backend_error(eauth, err.decode(errors="replace")[-600:].strip()) from None
    finally:
        if child.returncode is None:
            child.kill()


def _backend_error(eauth: str, cause: str) -> CommandError:
    """The cause goes only to the log, since the caller has not logged in."""
    log.error("external_auth: %s: %s", eauth, cause)
    return CommandError("The master cannot check passwords; see its log")


def _same(one: str, other: str) -> bool:
    return hmac.compare_digest(one.encode(), other.encode())
