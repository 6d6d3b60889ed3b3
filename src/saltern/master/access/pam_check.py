"""A program: reads `[service, user, password]`, and prints the user's groups, or null."""

import contextlib
import grp
import json
import os
import pwd
import sys

import pam


def groups_of(user: str) -> list[str]:
    names = []
    with contextlib.suppress(KeyError):  # PAM may know users who have no account
        for gid in os.getgrouplist(user, pwd.getpwnam(user).pw_gid):
            with contextlib.suppress(KeyError):
                names.append(grp.getgrgid(gid).gr_name)
    return names


if __name__ == "__main__":
    service, user, password = json.load(sys.stdin)
    is_right = pam.pam().authenticate(user, password, service=service, resetcreds=False)
    print("\n" + json.dumps(groups_of(user) if is_right else None))
