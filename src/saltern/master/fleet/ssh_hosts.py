"""Matching targets against what is stored of the hosts that `salt-ssh` has reached."""

from saltern.messages.codec import unpack
from saltern.messages.health import SSH_CONTACT, SshContact
from saltern.store.minions import MinionStore
from saltern.targeting.terms import Facts, Target


def load_contact(facts: MinionStore, minion: str) -> SshContact:
    stored = facts.fact(minion, SSH_CONTACT)
    return unpack(stored, SshContact) if stored else SshContact()


def facts_for(target: Target, minion: str, contact: SshContact) -> Facts | None:
    """None if the target tests something that is not known. No such host's pillar is stored."""
    if "pillar" in target.uses or ("grains" in target.uses and not contact.grains):
        return None
    return Facts(minion, (unpack(contact.grains, dict) if contact.grains else {}) | {"id": minion})


def matches_contact(target: Target, minion: str, contact: SshContact) -> bool:
    facts = facts_for(target, minion, contact)
    return facts is not None and target.matches(facts)
