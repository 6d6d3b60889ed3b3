"""Accepting keys that their hosts confirm over SSH."""

from typing import Any

from saltern.client.jobs import job_for
from saltern.link.keys import fingerprint
from saltern.master.fleet import keys
from saltern.master.runners.key import tell_master
from saltern.modules.saltutil.publishing import Pace, publish_over_ssh
from saltern.registry import Context
from saltern.store.keys import KeyStore


def accept_confirmed(
    ctx: Context, target: Any, tgt_type: str, salt_call: str
) -> tuple[dict[str, str], dict[str, str]]:
    # The host's own salt-call, since salt-ssh runs there with a config and keys of its own.
    command = f"{salt_call} --local --out=newline_values_only key.finger"
    job = job_for(target, tgt_type, "cmd.run_all", [command], {})
    store, accepted, failures = KeyStore.of(ctx.config), {}, {}
    for result in publish_over_ssh(ctx, job, Pace()):
        minion, said = result.minion, result.shown()
        if not isinstance(said, dict) or said.get("retcode"):
            failures[minion] = str(said.get("stderr") or said if isinstance(said, dict) else said)
            continue
        known, finger = store.by_id(minion), str(said.get("stdout")).strip()
        record = next((each for each in known if finger in map(fingerprint, each.keys)), None)
        if not known:
            failures[minion] = f"Minion key {minion} not found by salt-key"
        elif not record:
            failures[minion] = f"Minion key {finger:.100} does not match the key in salt-key"
        elif record.standing == "pending":
            keys.apply(store, "accept", [record])
            accepted[minion] = finger
        elif record.standing != "accepted":
            failures[minion] = f"Minion key {minion} is {record.standing}"
    if accepted:
        tell_master(ctx)
    return accepted, failures
