"""Running a command as a user of `external_auth`."""

import contextlib
import os
import sys
import time
from collections.abc import Iterator

from saltern.cli.command import Options, Parser, UsageError, user_name
from saltern.client.master import MasterClient, socket_path
from saltern.config import MasterConfig
from saltern.errors import SalternError

_TOKEN_FILE = "~/.salt_token"


def add_login_options(parser: Parser) -> None:
    group = parser.add_option_group("Logging in", "For the users of the master's external_auth.")
    add = group.add_option
    add(
        *("-a", "--auth", "--eauth", "--external-auth"),
        dest="eauth",
        metavar="BACKEND",
        help="log in by this back end, such as pam",
    )
    add(
        *("-T", "--make-token"),
        dest="mktoken",
        action="store_true",
        help=f"keep the login in {_TOKEN_FILE}, for later commands",
    )
    add("--username", metavar="NAME", help="default: ask")
    add("--password", metavar="TEXT", help="default: ask")


@contextlib.contextmanager
def master_client(options: Options, config: MasterConfig) -> Iterator[MasterClient]:
    """A client with a new login, a saved one or none. A login that is not saved ends here."""
    if not options.eauth:
        if options.mktoken or options.username or options.password:
            raise UsageError("-T, --username and --password need a back end, as in: -a pam")
        yield MasterClient(config, saved_token(config))
        return
    from saltern.messages.access import LogIn, Login, LogOut

    if not config.external_auth:
        raise UsageError("Nobody can log in: the master's config has no external_auth")
    request = LogIn(options.eauth, *_credentials(options), f"the local user {user_name()}")
    token = MasterClient(config).ask(request, Login).token
    client = MasterClient(config, token)
    if options.mktoken:
        _save(token)
    try:
        yield client
    finally:
        if not options.mktoken:
            with contextlib.suppress(SalternError):  # nobody has seen this token
                client.ask(LogOut())


def saved_token(config: MasterConfig) -> str | None:
    """Root and the master's own user need none, so a token never narrows what they may do."""
    if not config.external_auth:
        return None
    try:
        if os.geteuid() in (0, os.stat(socket_path(config)).st_uid):
            return None
        with open(os.path.expanduser(_TOKEN_FILE), errors="replace") as file:
            is_fresh = time.time() - os.fstat(file.fileno()).st_mtime < config.token_expire
            return (is_fresh and file.read().strip()) or None
    except FileNotFoundError:
        return None


def _credentials(options: Options) -> tuple[str, str]:
    import getpass

    try:
        if not (name := options.username):
            print("username: ", end="", file=sys.stderr, flush=True)  # stdout is for results
            name = input().strip()
        return name, options.password or getpass.getpass("password: ")
    except EOFError:
        raise UsageError("\nThere is nobody to ask; pass --username and --password.") from None


def _save(token: str) -> None:
    import tempfile

    path = os.path.expanduser(_TOKEN_FILE)
    descriptor, scratch = tempfile.mkstemp(prefix=".salt_token.", dir=os.path.dirname(path))
    with open(descriptor, "w") as file:
        file.write(token)
    os.replace(scratch, path)
