import hashlib

import pytest

from saltern.errors import CommandError
from saltern.link.keys import own_key
from saltern.link.trust import Trust


def test_the_fingerprint_is_the_digest_of_the_public_key(site):
    with pytest.raises(CommandError, match="no key"):
        site.call("key.finger")
    public = own_key(site.context().config.pki_dir, "minion").public
    assert site.call("key.finger") == hashlib.sha256(public).digest().hex(":")


def test_the_masters_fingerprint_is_that_of_the_pinned_key(site):
    with pytest.raises(CommandError, match="No master's key"):
        site.call("key.finger_master")
    folder = site.context().config.pki_dir
    public = own_key(folder, "master").public
    Trust(f"{folder}/minion_master.curve").pin("127.0.0.1:4506", public)
    assert site.call("key.finger_master") == hashlib.sha256(public).digest().hex(":")
