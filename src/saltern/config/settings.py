"""The settings that Saltern acts on, under Salt's names and with Salt's defaults."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

Port = Annotated[int, Meta(ge=1, le=65535)]
Count = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(ge=0)]
MergingStrategy = Literal["smart", "recurse", "aggregate", "overwrite", "none"]
Roots = dict[str, list[str]]
LogLevel = Literal[
    "all", "garbage", "trace", "debug", "profile", "info", "warning", "error", "critical", "quiet"
]

_SECRET_KEYS = """
    password passwd passphrase pass pw pwd rootpw bindpw secret token credential private_key
    privatekey privkey api_key apikey access_key auth_key encryption_key signing_key psk
"""
_SECRET_KEYS_EXCEPT = """
    age algorithm authentication days dir directory enabled encryption expire expiry file filename
    group header length lifetime method mode name owner path policy size timeout ttl type uri url
    user username bits endpoint len fastcgi_pass grpc_pass proxy_pass scgi_pass uwsgi_pass
    ssh_auth_key ssh_auth_keys
"""


class Config(Struct, kw_only=True):
    """What a master and a minion both read. Paths already include `root_dir`."""

    # Filled in by the loader. `raw` is everything that the files hold, users' own keys included.
    conf_file: str = ""
    raw: dict[str, Any] = {}

    id: str = ""
    user: str | None = None
    root_dir: str = "/"
    pki_dir: str = ""
    cachedir: str = ""
    sock_dir: str = ""
    pidfile: str = ""
    extension_modules: str = ""
    module_dirs: list[str] = []
    states_dirs: list[str] = []
    grains_dirs: list[str] = []
    utils_dirs: list[str] = []
    returner_dirs: list[str] = []
    pillar_dirs: list[str] = []
    top_dirs: list[str] = []
    beacons_dirs: list[str] = []
    proxy_dirs: list[str] = []
    sdb_dirs: list[str] = []
    engines_dirs: list[str] = []
    render_dirs: list[str] = []
    providers: dict[str, str] = {}
    disable_states: list[str] = []
    whitelist_state_modules: list[str] = []
    disable_beacons: list[str] = []
    disable_engines: list[str] = []
    disable_grains: list[str] = []
    disable_pillars: list[str] = []
    disable_renders: list[str] = []
    disable_returners: list[str] = []
    disable_runners: list[str] = []
    disable_tops: list[str] = []
    disable_utils: list[str] = []

    log_file: str = ""
    log_level: LogLevel = "warning"
    log_level_logfile: LogLevel | None = None
    log_granular_levels: dict[str, LogLevel] = {}
    log_datefmt: str = "%H:%M:%S"
    log_datefmt_logfile: str = "%Y-%m-%d %H:%M:%S"
    log_fmt_console: str = "[%(levelname)-8s] %(message)s"
    log_fmt_logfile: str = (
        "%(asctime)s,%(msecs)03d [%(name)-17s:%(lineno)-4d][%(levelname)-8s][%(process)d] "
        "%(message)s"
    )

    output: str | None = None
    output_indent: int | None = None
    color: bool = True
    state_output: str = "full"
    state_verbose: bool = True
    state_output_diff: bool = False
    state_output_pct: bool = False
    state_output_profile: bool = True
    state_output_exclude: Any = ""
    state_output_terse: Any = ""
    pillar_mask_output: bool = False
    secret_keys: list[str] = field(default_factory=_SECRET_KEYS.split)
    secret_keys_except: list[str] = field(default_factory=_SECRET_KEYS_EXCEPT.split)
    secret_stores: list[str] = field(default_factory=lambda: ["vault"])

    file_roots: Roots = field(default_factory=lambda: {"base": ["/srv/salt", "/srv/spm/salt"]})
    file_ignore_glob: list[str] = []
    file_ignore_regex: list[str] = []
    fileserver_backend: list[str] = field(default_factory=lambda: ["roots"])
    fileserver_followsymlinks: bool = True
    fileserver_ignoresymlinks: bool = False
    hash_type: str = "sha256"
    gitfs_remotes: list[str | dict[str, Any]] = []
    gitfs_base: str = "master"
    gitfs_root: str = ""
    gitfs_mountpoint: str = ""
    gitfs_saltenv: list[dict[str, Any]] = []
    gitfs_saltenv_whitelist: list[str] = []
    gitfs_saltenv_blacklist: list[str] = []
    gitfs_ref_types: list[str] = field(default_factory=lambda: ["branch", "tag", "sha"])
    gitfs_user: str = ""
    gitfs_password: str = ""
    gitfs_privkey: str = ""
    gitfs_pubkey: str = ""
    gitfs_insecure_auth: bool = False
    gitfs_ssl_verify: bool = True
    gitfs_proxy: str = ""
    gitfs_fallback: str = ""
    gitfs_disable_saltenv_mapping: bool = False
    gitfs_update_interval: Seconds = 60

    renderer: str = "jinja|yaml"
    renderer_whitelist: list[str] = []
    renderer_blacklist: list[str] = []
    jinja_env: dict[str, Any] = {}
    jinja_sls_env: dict[str, Any] = {}
    jinja_trim_blocks: bool = False
    jinja_lstrip_blocks: bool = False
    allow_undefined: bool = False
    render_reuse: bool = True
    render_reuse_verify: bool = False
    gpg_keydir: str | None = None
    gpg_decrypt_must_succeed: bool = True

    pillar_roots: Roots = field(
        default_factory=lambda: {"base": ["/srv/pillar", "/srv/spm/pillar"]}
    )
    pillarenv: str | None = None
    pillarenv_from_saltenv: bool = False
    pillar_source_merging_strategy: MergingStrategy = "smart"
    pillar_merge_lists: bool = False
    pillar_includes_override_sls: bool = False
    pillar_raise_on_missing: bool = False
    pillar_safe_render_error: bool = True
    pillar_opts: bool = False
    ext_pillar: list[dict[str, Any]] = []
    ext_pillar_first: bool = False
    git_pillar_base: str = "master"
    git_pillar_branch: str = "master"
    git_pillar_env: str = ""
    git_pillar_root: str = ""
    git_pillar_fallback: str = ""
    git_pillar_ref_types: list[str] = field(default_factory=lambda: ["branch", "tag", "sha"])
    git_pillar_user: str = ""
    git_pillar_password: str = ""
    git_pillar_privkey: str = ""
    git_pillar_pubkey: str = ""
    git_pillar_insecure_auth: bool = False
    git_pillar_ssl_verify: bool = True
    git_pillar_proxy: str = ""
    git_pillar_includes: bool = True
    git_pillar_update_interval: Seconds = 60

    nodegroups: dict[str, str | list[str]] = {}
    saltenv: str | None = None
    lock_saltenv: bool = False
    state_top: str = "top.sls"
    state_top_saltenv: str | None = None
    top_file_merging_strategy: Literal["merge", "merge_all", "same"] = "merge"
    env_order: list[str] = []
    default_top: str = "base"
    master_tops: dict[str, Any] = {}
    master_tops_first: bool = False
    state_auto_order: bool = True
    state_events: bool = False
    state_queue: bool | int = False
    state_max_parallel: int = 0
    state_aggregate: bool | list[str] = False
    state_fetch_ahead: bool = True
    disabled_requisites: str | list[str] = []
    global_state_conditions: dict[str, Any] = {}
    failhard: bool = False
    test: bool = False
    backup_mode: str = ""
    journal_max_size: Count = 256 * 2**20
    journal_max_age: Seconds = 14 * 86_400
    autoload_dynamic_modules: bool = True
    clean_dynamic_modules: bool = True

    grains: dict[str, Any] = {}
    grains_deep_merge: bool = False
    grains_blacklist: list[str] = []
    extmod_whitelist: dict[str, list[str]] = {}
    extmod_blacklist: dict[str, list[str]] = {}
    enable_fqdns_grains: bool = False
    schedule: dict[str, Any] = {}
    multi_returner: list[str] = []
    engines: list[str | dict[str, Any]] | dict[str, Any] = []
    ca_bundle: str | None = None
    proxy_host: str = ""
    proxy_port: int = 0
    proxy_username: str = ""
    proxy_password: str = ""
    no_proxy: list[str] = []
    obfuscate_templates: bool = False
    bundle_link: str = "/opt/saltern"
    outbox_max_bytes: Count = 256 * 2**20

    @property
    def minion_socket(self) -> str:
        return f"{self.sock_dir}/saltern-minion.sock"


class MinionConfig(Config, kw_only=True):
    master: str | list[str] = "salt"
    master_port: Port = 4506
    publish_port: Port = 4505
    ipv6: bool | None = None
    source_address: str = ""
    source_interface_name: str = ""
    master_finger: str | list[str] = ""
    master_type: Literal["str", "failover", "disable"] = "str"
    random_master: bool = False
    file_client: Literal["remote", "local"] = "remote"
    append_domain: str = ""
    minion_id_caching: bool = True
    minion_id_lowercase: bool = False
    minion_id_remove_domain: bool | str = False

    recon_default: Count = 1000
    recon_max: Count = 10000
    request_channel_timeout: Seconds = 180
    network_revert_timeout: Seconds = 20
    network_revert_delay: Seconds = 60
    process_count_max: int = 64
    disable_modules: list[str] = []
    whitelist_modules: list[str] = []
    grains_refresh_every: Seconds = 0
    grains_timeout: Annotated[float, Meta(gt=0)] = 20
    cmd_safe: bool = True

    startup_states: Literal["", "highstate", "sls", "top"] = ""
    sls_list: list[str] = []
    top_file: str = ""
    returners: str | list[str] = field(default_factory=list, name="return")
    mine_enabled: bool = True
    mine_functions: dict[str, Any] = {}
    mine_interval: Seconds = 60
    beacons: dict[str, Any] = {}
    x509_signing_policies: dict[str, Any] = {}

    @property
    def is_masterless(self) -> bool:
        """Whether the minion reads states and pillar from its own disk."""
        return self.file_client == "local" or self.master_type == "disable"


class MasterConfig(Config, kw_only=True):
    interface: str = "0.0.0.0"
    ipv6: bool | None = None
    ret_port: Port = 4506
    publish_port: Port = 4505
    heartbeat_interval: Annotated[float, Meta(gt=0)] = 10
    link_renewal: Count = 256
    max_open_files: Count = 100_000

    auto_accept: bool = False
    autosign_file: str | None = None
    autoreject_file: str | None = None
    allow_minion_key_revoke: bool = False
    max_pending_keys: Count = 20_000
    max_minions: int = 0
    publisher_acl: dict[str, list[Any]] = {}
    publisher_acl_blacklist: dict[Literal["users", "modules"], list[str]] = {}

    timeout: Seconds = 5
    show_jid: bool = False
    cli_summary: bool = False
    keep_jobs_seconds: Seconds = 86_400
    minion_quota_bytes: Count = 128 * 2**20
    job_lost_after: Seconds = 3600
    runner_dirs: list[str] = []
    queue_dirs: list[str] = []
    sqlite_queue_dir: str = ""
    runner_queue: dict[str, str] = {}

    worker_threads: Count = 4
    pillar_trusted_grains: list[str] = []
    pillar_timeout: Annotated[float, Meta(gt=0)] = 60
    preview_timeout: Annotated[float, Meta(gt=0)] = 60
    max_worker_memory_mb: Count = 768
    max_runner_answer_mb: Count = 32

    file_recv: bool = False
    file_recv_max_size: Annotated[float, Meta(ge=0)] = 100  # MiB
    file_recv_quota: Annotated[float, Meta(ge=0)] = 1024  # MiB

    reactor: list[dict[str, str | list[str]]] = []
    reactor_worker_threads: Count = 10
    reactor_worker_hwm: Count = 10_000
    event_return: str | list[str] = []
    event_return_whitelist: list[str] = []
    event_return_blacklist: list[str] = []

    store: str = ""
    stock_minions: bool = False
    link_port: Port = 4507

    rest_cherrypy: dict[str, Any] = {}
    netapi_enable_clients: list[str] = []
    external_auth: dict[str, dict[str, Any]] = {}
    sharedsecret: str = ""
    token_expire: Seconds = 43_200
    api_logfile: str = "/var/log/salt/api"
    api_pidfile: str = "/var/run/salt-api.pid"

    roster: str = "flat"
    roster_file: str = ""
    roster_defaults: dict[str, Any] = {}
    ssh_list_nodegroups: dict[str, Any] = {}
    ssh_config_file: str = ""
    ssh_scan_ports: Any = 22
    ssh_scan_timeout: Annotated[float, Meta(gt=0)] = 1
    ssh_user: str = ""
    ssh_port: Port | None = None
    ssh_priv: str = ""
    ssh_priv_passwd: str | int = ""
    ssh_passwd: str | int = ""
    ssh_identities_only: bool = False
    ssh_key_deploy: bool = False
    ssh_sudo: bool = False
    ssh_sudo_user: str = ""
    ssh_options: list[str] = []
    ssh_remote_port_forwards: str = ""
    ignore_host_keys: bool = False
    no_host_keys: bool = False
    ssh_timeout: Annotated[float, Meta(gt=0)] = 60
    ssh_keepalive: bool = True
    ssh_keepalive_interval: int = 60
    ssh_keepalive_count_max: int = 3
    ssh_max_procs: Count = 25
    ssh_minion_opts: dict[str, Any] = {}
    ssh_log_file: str = "/var/log/salt/ssh"
    ssh_python: str = ""
    ssh_bundle: str = ""
    ssh_run_pre_flight: bool = False
    ssh_approve: bool = False
    ssh_wipe: bool = False
    thin_dir: str = ""
    rand_thin_dir: bool = False
    regen_thin: bool = False

    order_masters: bool = False
    syndic_master: str | list[str] = []
    syndic_master_port: Port = 4506
    syndic_finger: str | list[str] = ""
    syndic_log_file: str = "/var/log/salt/syndic"
    syndic_pidfile: str = "/var/run/salt-syndic.pid"
    peer: dict[str, list[Any]] = {}
    peer_run: dict[str, list[Any]] = {}
