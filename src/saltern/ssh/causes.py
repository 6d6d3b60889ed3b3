"""Why a host could not be used, in words that name the remedy."""

from saltern.errors import SalternError

# By a part of what OpenSSH, sudo or the host's tools print. The first that fits counts.
_CAUSES = {
    "Could not resolve hostname": "Its name was not found.",
    "Connection refused": "The connection was refused.",
    "HOST IDENTIFICATION HAS CHANGED": (
        "Its host key has changed. If that is expected, remove the old one with ssh-keygen -R."
    ),
    "REVOKED HOST KEY": "Its host key has been revoked.",
    "Host key verification failed": (
        "Its host key is not known. Check it by logging in with ssh, or accept it with -i."
    ),
    "UNPROTECTED PRIVATE KEY": "The login was denied, as others can read the private key's file.",
    "Permission denied (": "The login was denied. Give it a key or a password, or --key-deploy.",
    "Too many authentication failures": "The login was denied. Try --identities-only.",
    "timed out": "The connection timed out.",
    "password is required": "sudo wants a password. Set the roster's 'passwd', or use --askpass.",
    "must have a tty": "sudo wants a terminal. Set the roster's 'tty'.",
    "No space left on device": "The disk is full.",
    "quota exceeded": "The disk is full.",
}
# sshd turns connections away when many come at once; another run's -w removes the folder.
_MAY_PASS = ("exchange_identification", "saltern-wiped")


class HostError(SalternError):
    """A host cannot be used. With `may_pass`, a new connection can succeed."""

    def __init__(self, cause: str, may_pass: bool = False) -> None:
        super().__init__(cause)
        self.may_pass = may_pass


def explain(said: str, otherwise: str) -> HostError:
    """Name the cause, and quote the last line of what the programs said."""
    cause = next((cause for part, cause in _CAUSES.items() if part in said), otherwise)
    last = said.strip().splitlines()[-1:]
    quoted = "".join(char if char.isprintable() else " " for char in "".join(last))[:300]
    may_pass = cause == otherwise and any(part in said for part in _MAY_PASS)
    return HostError(f"{cause} ({quoted})" if quoted else cause, may_pass)
