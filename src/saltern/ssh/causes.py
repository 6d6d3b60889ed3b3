"""Why a host could not be used, in words that name the remedy."""

from saltern.errors import SalternError

# By a part of what is printed. The first that fits counts.
_FROM_OPENSSH = {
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
}
_FROM_THE_HOST = {
    "password is required": "sudo wants a password. Set the roster's 'passwd', or use --askpass.",
    "must have a tty": "sudo wants a terminal. Set the roster's 'tty'.",
    "No space left on device": "The disk is full.",
    "quota exceeded": "The disk is full.",
}
_TURNED_AWAY = "exchange_identification"  # by sshd's MaxStartups, when many log in at once
WIPED = "saltern-wiped"  # the shell says so if another run's -w has removed the folder


class HostError(SalternError):
    """A host cannot be used. With `may_pass`, a new connection can succeed."""

    def __init__(self, cause: str, may_pass: bool = False) -> None:
        super().__init__(cause)
        self.may_pass = may_pass


def explain(otherwise: str, host_said: str = "", ssh_said: str = "") -> HostError:
    """Name the cause, and quote the line that best shows it."""
    found = [cause for part, cause in _FROM_THE_HOST.items() if part in host_said]
    said = host_said if found else ssh_said
    found += [cause for part, cause in _FROM_OPENSSH.items() if part in ssh_said]
    cause = found[0] if found else otherwise
    last = (said if found else host_said.strip() or ssh_said).strip().splitlines()[-1:]
    quoted = "".join(char if char.isprintable() else " " for char in "".join(last))[:300]
    may_pass = not found and (_TURNED_AWAY in ssh_said or WIPED in host_said)
    return HostError(f"{cause} ({quoted})" if quoted else cause, may_pass)
