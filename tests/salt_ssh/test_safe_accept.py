import sys
from pathlib import Path

import pytest

from saltern.config import load_master, load_minion
from saltern.link.keys import KeyPair, fingerprint, own_key
from saltern.store.keys import KeyRecord, KeyStore

pytestmark = pytest.mark.system


def test_only_keys_that_their_hosts_confirm_are_accepted(controller, site):
    real = own_key(load_minion(str(site.config_dir)).pki_dir, "minion").public
    store = KeyStore.of(load_master(str(controller.master.config_dir)))
    store.save(KeyRecord(real, "good", "pending"))
    store.save(KeyRecord(KeyPair.generate().public, "other", "pending"))
    store.db.commit()
    controller.roster(good={}, other={})

    command = f"{Path(sys.executable).with_name('salt-call')} -c {site.config_dir}"
    done = controller.master.run("manage.safe_accept", "*", f"salt_call={command}")
    accepted, failures = done.documents[0]
    assert (accepted, done.returncode) == ({"good": fingerprint(real)}, 1), done.text
    assert "does not match" in failures["other"]
    assert {key.id: key.standing for key in store.all()} == {"good": "accepted", "other": "pending"}
