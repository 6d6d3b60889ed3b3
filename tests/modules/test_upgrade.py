"""What `saltutil.upgrade` refuses before it fetches anything."""

import hashlib

import pytest

from saltern.errors import SalternError

DIGEST = hashlib.sha256(b"whole").hexdigest()


@pytest.mark.parametrize(
    ("files", "arguments", "problem"),
    [
        ({}, {}, "There is no salt://b.tar.xz in the environment 'base'"),
        ({"": "who", ".sha256": f"\ufeff{DIGEST}  b.tar.xz\r\n"}, {}, "is truncated or altered"),
        ({"": "who"}, {"source_hash": DIGEST.upper()}, "is truncated or altered"),
        ({"": "whole", ".sha256": ""}, {}, "sha256 holds no digest"),
        ({"": "whole"}, {"source_hash": "0" * 32}, "checked by SHA-256, not md5"),
        ({"": "whole"}, {"timeout": 0}, "'timeout' must be above 0"),
        ({"": "whole", ".sha256": DIGEST}, {}, "This needs a running salt-minion"),
    ],
)
def test_a_refusal(site, files, arguments, problem):
    for suffix, text in files.items():
        site.write(f"states/b.tar.xz{suffix}", text.encode())
    with pytest.raises(SalternError, match=problem):
        site.call("saltutil.upgrade", "salt://b.tar.xz", **arguments)
