"""The secrets among a job's arguments, and the copy of a job that may be kept."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from saltern.config import Config
from saltern.messages.jobs import Job
from saltern.secrecy import MASK
from saltern.secrecy.known import Secrets
from saltern.secrecy.names import SecretNames, secret_values_of, values_of

# The leading parameters of each built-in function that takes a secret by position. A daemon
# cannot afford to import a function to learn them, so a test keeps this table complete.
PARAMETERS = {
    "apache.useradd": "pwfile user password",
    "asymmetric.sign": "privkey passphrase",
    "disk.blkid": "device token",
    "hashutil.github_signature": "string shared_secret",
    "hashutil.hmac_compute": "string shared_secret",
    "hashutil.hmac_signature": "string shared_secret",
    "postgres.datadir_init": "name password",
    "postgres.group_create": "groupname rolepassword",
    "postgres.group_update": "groupname rolepassword",
    "postgres.user_create": "username rolepassword",
    "postgres.user_update": "username rolepassword",
    "rabbitmq.add_user": "name password",
    "random.shadow_hash": "crypt_salt password",
    "shadow.gen_password": "password",
    "shadow.set_password": "name password",
    "ssh_pki.encode_private_key": "private_key private_key_passphrase passphrase",
    "ssh_pki.get_private_key_size": "private_key passphrase",
    "ssh_pki.get_public_key": "key passphrase",
    "ssh_pki.verify_private_key": "private_key public_key passphrase",
    "ssh_pki.verify_signature": "certificate signing_pub_key signing_pub_key_passphrase",
    "tls.create_pkcs12": "ca_name CN passphrase",
    "webutil.useradd": "pwfile user password",
    "webutil.verify": "pwfile user password",
    "x509.create_crl": "signing_private_key revoked signing_cert signing_private_key_passphrase",
    "x509.create_csr": "private_key private_key_passphrase",
    "x509.create_private_key": "algo keysize passphrase",
    "x509.encode_private_key": "private_key encoding passphrase private_key_passphrase",
    "x509.get_private_key_size": "private_key passphrase",
    "x509.get_public_key": "key passphrase",
    "x509.verify_private_key": "private_key public_key passphrase",
    "x509.verify_signature": "certificate signing_pub_key signing_pub_key_passphrase",
}
# Whatever these are given after their first argument goes to a secret store.
_STORING = (
    "sdb.set",
    "vault.patch_raw",
    "vault.patch_secret",
    "vault.write_raw",
    "vault.write_secret",
)
_WRITES_PILLAR = "pillar_roots.write"
_CALLS_ANOTHER = ("salt.cmd",)  # its first argument names a function, which gets the others
_LONGEST_COMMAND = 2**16


def add_arguments(secrets: Secrets, job: Job, parameters: Iterable[str] = ()) -> None:
    """`parameters` are the function's own, where the caller knows them."""
    secrets.add(job.secrets)
    if not (job.args or job.kwargs or job.metadata):
        return
    everything, names = [job.args, job.kwargs, job.metadata], secrets.names
    secrets.add_named([everything, dict(zip(parameters, job.args, strict=False))])
    secrets.add(_assigned_in(everything, names))
    for position in _secret_positions(job.function, job.args, names):
        secrets.add(secret_values_of(job.args[position]))
    if job.function in _STORING:
        secrets.add(values_of(_stored_keywords(job)))
    if job.function == _WRITES_PILLAR:
        secrets.add(values_of(job.kwargs.get("data")))
    if _is_setter(job.function) and any(arg in names for arg in [*job.args, job.kwargs.get("key")]):
        secrets.add(values_of([job.kwargs.get("val"), job.kwargs.get("value")]))


def redact_job(job: Job, secrets: Secrets) -> Job:
    """The job as it may be kept, or `job` itself if it has nothing to hide."""
    add_arguments(secrets, job)
    args, kwargs = list(job.args), job.kwargs
    for position in _secret_positions(job.function, args, secrets.names):
        args[position] = secrets.redact(args[position], is_under_key=True)
    if job.function.startswith("state.") and args[4:] and isinstance(args[4], dict):
        args[4] = _masked(args[4])  # `pillar`, as the runners take it by position
    if job.function == "state.single" and kwargs.get("no_log"):
        args[1:], kwargs = _masked(args[1:]), _masked(kwargs)
    if job.function in _STORING:
        kwargs = kwargs | _masked(_stored_keywords(job))
    if job.function == _WRITES_PILLAR and "data" in kwargs:
        kwargs = kwargs | {"data": MASK}
    given = [job.args, job.kwargs, job.metadata]
    kept = secrets.redact(_without_pillar([args, kwargs, job.metadata]))
    if kept == given and not job.secrets:
        return job
    return replace(job, args=kept[0], kwargs=kept[1], metadata=kept[2], secrets=[])


def job_to_keep(config: Config, job: Job) -> Job:
    """As `redact_job`, where only the job itself tells what is secret."""
    has_arguments = job.args or job.kwargs or job.metadata
    return redact_job(job, Secrets(config)) if has_arguments else job


def _secret_positions(function: str, args: list[Any], names: SecretNames) -> list[int]:
    if function in _CALLS_ANOTHER and args:
        return [1 + position for position in _secret_positions(str(args[0]), args[1:], names)]
    if function == _WRITES_PILLAR:
        return [0] if args else []
    if function in PARAMETERS:
        return [
            n for n, name in enumerate(PARAMETERS[function].split()[: len(args)]) if name in names
        ]
    if (
        function in _STORING or function.partition(".")[2] in names
    ):  # a user's `db.set_password NAME VALUE`
        return list(range(1, len(args)))
    if _is_setter(function) and any(_is_key(arg, names) for arg in args[:-1]):
        return [len(args) - 1]  # `environ.setval DB_PASSWORD VALUE`
    return []


def _stored_keywords(job: Job) -> dict[str, Any]:
    return {key: value for key, value in job.kwargs.items() if key not in ("path", "uri")}


def _is_setter(function: str) -> bool:
    return function.partition(".")[2].startswith("set")


def _is_key(arg: Any, names: SecretNames) -> bool:
    return isinstance(arg, str) and not arg.startswith("/") and arg in names


def _assigned_in(data: Any, names: SecretNames) -> Iterator[str]:
    """The values in texts such as `password=VALUE` and `run --token=VALUE`."""
    for text in values_of(data):
        if "=" in text and len(text) <= _LONGEST_COMMAND:
            pattern = r"""(?<![\w-])([\w-]{1,64})=(?=('[^']*|"[^"]*|[^\s&;]+))"""
            for name, value in re.findall(pattern, text):
                if name in names and not value.strip("'\"").startswith("$"):
                    yield from secret_values_of(value.strip("'\""))


def _without_pillar(value: Any) -> Any:
    """A `pillar=` keeps its keys only, also where it is passed on to another job."""
    if isinstance(value, dict):
        return {
            key: _masked(item)
            if key == "pillar" and isinstance(item, dict)
            else _without_pillar(item)
            for key, item in value.items()
        }
    if isinstance(value, str) and value.startswith("pillar={"):
        return f"pillar={MASK}"
    return [_without_pillar(item) for item in value] if isinstance(value, list) else value


def _masked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _masked(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_masked(item) for item in value]
    return value if value is None or isinstance(value, bool) else MASK
