import hashlib

import pytest

from saltern.errors import CommandError
from saltern.link.keys import own_key


def test_the_fingerprint_is_the_digest_of_the_public_key(site):
    with pytest.raises(CommandError, match="no key"):
        site.call("key.finger")
    public = own_key(site.context().config.pki_dir, "minion").public
    assert site.call("key.finger") == hashlib.sha256(public).digest().hex(":")
