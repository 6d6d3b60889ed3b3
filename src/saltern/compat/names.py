"""The `salt.*` names that users' code may import, and what stands behind each.

Each Salt module maps the modules that supply it to their names. One that starts with a dot is in
`saltern.compat.adapters`. `a=b` serves `b` under the name `a`, and `a=*` the module itself.
"""

_FILTERS = "saltern.render.filters"
_SERIALIZER_ERRORS = "DeserializationError SerializationError"

NAMES: dict[str, dict[str, str]] = {
    "salt": {".versions": "__version__=VERSION"},
    "salt._compat": {"ipaddress": "ipaddress=*"},
    "salt.cache": {".cache": "Cache factory=Cache"},
    "salt.client": {".calling": "Caller", ".clients": "LocalClient get_local_client=LocalClient"},
    "salt.config": {".clients": "client_config=master_config master_config"},
    "salt.crypt": {".signatures": "sign_message verify_signature"},
    "salt.defaults": {".data": "DEFAULT_TARGET_DELIM NOT_SET"},
    "salt.exceptions": {
        ".exceptions": """
            ArgumentValueError AuthenticationError AuthorizationError CheckError
            CommandExecutionError CommandNotFoundError FileLockError InvalidConfigError LoaderError
            MinionError SaltCacheError SaltClientError SaltCloudConfigError SaltCloudException
            SaltCloudSystemExit SaltConfigurationError SaltException SaltInvocationError
            SaltMasterError SaltRenderError SaltReqTimeoutError SaltRunnerError SaltSystemExit
            TimedProcTimeoutError TimeoutError=SaltTimeoutError get_error_message
        """
    },
    "salt.fileclient": {".services": "get_file_client=FileClient"},
    "salt.loader": {".calling": "grains matchers minion_mods utils"},
    "salt.loader.dunder": {".services": "__file_client__=NO_FILE_CLIENT"},
    "salt.modules.saltutil": {".clients": "runner=run_runner"},
    "salt.payload": {".cache": "dumps loads"},
    "salt.pillar": {".minions": "Pillar get_pillar=Pillar"},
    "salt.pillar.sql_base": {".sql": "SqlBaseExtPillar"},
    "salt.returners": {".returners": "get_returner_options"},
    "salt.runner": {".clients": "Runner=RunnerClient RunnerClient"},
    "salt.serializers": {".exceptions": _SERIALIZER_ERRORS},
    "salt.serializers.json": {
        ".formats": "deserialize=from_json serialize=to_json",
        ".exceptions": _SERIALIZER_ERRORS,
    },
    "salt.serializers.yaml": {
        ".formats": "deserialize=from_yaml serialize=to_yaml",
        ".exceptions": _SERIALIZER_ERRORS,
    },
    "salt.state": {".states": "HighState STATE_INTERNAL_KEYWORDS"},
    "salt.utils.args": {
        ".calling": "clean_kwargs get_function_argspec invalid_kwargs split_input",
        "saltern.dialect.arguments": "yamlify_arg=parse_value",
        "shlex": "shlex_split=split",
    },
    "salt.utils.atomicfile": {".files": "atomic_open safe_atomic_write"},
    "salt.utils.beacons": {".data": "list_to_dict"},
    "salt.utils.context": {".decorators": "func_globals_inject"},
    "salt.utils.data": {
        ".data": """
            decode decode_dict=decode decode_list=decode encode encode_dict=encode
            encode_list=encode is_dictlist is_true repack_dictlist stringify subdict_match
        """,
        "saltern.dialect.keypath": "traverse_dict=traverse traverse_dict_and_list=traverse",
        f"{_FILTERS}.data": """
            compare_dicts compare_lists exactly_n=exactly_n_true exactly_one=exactly_one_true
            flatten is_iter is_list json_query sorted_ignorecase substr_in_list=substring_in_list
        """,
    },
    "salt.utils.dateutils": {f"{_FILTERS}.text": "strftime"},
    "salt.utils.decorators": {".decorators": "depends memoize"},
    "salt.utils.decorators.path": {".decorators": "which which_bin"},
    "salt.utils.dictdiffer": {
        ".differences": """
            DictDiffer RecursiveDictDiffer deep_diff diff=DictDiffer
            recursive_diff=RecursiveDictDiffer
        """
    },
    "salt.utils.dictupdate": {
        ".data": "merge merge_list merge_overwrite merge_recurse update",
        f"{_FILTERS}.data": """
            append_dict_key_value extend_dict_key_value set_dict_key_value update_dict_key_value
        """,
    },
    "salt.utils.event": {
        ".events": "get_event=Events get_master_event=Events MasterEvent=Events",
        ".services": "tagify",
    },
    "salt.utils.files": {
        ".files": "flopen fopen mkstemp normalize_mode remove safe_rm set_umask wait_lock",
        "os": "rename=replace",
        "saltern.host.files": "rm_rf=remove_path",
        f"{_FILTERS}.host": "is_binary=is_bin_file is_empty list_files",
    },
    "salt.utils.fsutils": {
        ".filesystems": """
            _blkid_output=blkid_output _get_mounts=get_mounts _is_device=is_device
            _verify_run=verify_run
        """
    },
    "salt.utils.functools": {".decorators": "alias_function namespaced_function"},
    "salt.utils.hashutils": {
        ".files": "get_hash",
        f"{_FILTERS}.hashing": """
            base64_b64decode=base64_decode base64_b64encode=base64_encode hmac_compute
            hmac_signature=hmac_ md5_digest=md5 random_hash sha1_digest=sha1 sha256_digest=sha256
            sha512_digest=sha512
        """,
    },
    "salt.utils.http": {".web": "query"},
    "salt.utils.immutabletypes": {".containers": "ImmutableDict ImmutableList freeze"},
    "salt.utils.itertools": {".data": "split"},
    "salt.utils.jid": {".returners": "format_jid_instance format_jid_instance_ext gen_jid"},
    "salt.utils.job": {".returners": "get_keep_jobs_seconds"},
    "salt.utils.json": {".formats": "dump dumps find_json", "json": "load loads"},
    "salt.utils.minions": {".minions": "CkMinions get_minion_data"},
    "salt.utils.network": {
        ".host": "get_fqhostname in_subnet ip_addrs ip_addrs6 is_subnet mac2eui64",
        "saltern.grains.interfaces": "interfaces=read_interfaces",
        f"{_FILTERS}.network": "gen_mac is_ip is_ipv4 is_ipv6 mac_str_to_bytes",
    },
    "salt.utils.napalm": {
        ".devices": """
            call default_ret get_device is_always_alive is_minion is_proxy loaded_ret
            not_always_alive proxy_napalm_wrap virtual
        """
    },
    "salt.utils.odict": {"collections": "OrderedDict DefaultOrderedDict=defaultdict"},
    "salt.utils.oset": {".containers": "OrderedSet"},
    "salt.utils.path": {
        ".files": "check_or_die which_bin",
        "os": "os_walk=walk readlink",
        "os.path": "islink",
        f"{_FILTERS}.host": "which",
        f"{_FILTERS}.text": "join=path_join",
    },
    "salt.utils.platform": {
        ".host": """
            is_aarch64 is_aix is_darwin is_freebsd is_junos=never is_linux is_netbsd is_openbsd
            is_proxy is_smartos=never is_sunos is_windows=never spawning_platform=never
        """
    },
    "salt.utils.resources": {".services": "pillar_resources_tree"},
    "salt.utils.sdb": {".services": "sdb_get sdb_set"},
    "salt.utils.state": {".states": "check_result"},
    "salt.utils.stringutils": {
        ".data": "dequote expr_match is_quoted to_none to_str to_unicode=to_str",
        "saltern.modules.file.diffs": "is_binary=looks_binary",
        f"{_FILTERS}.hashing": "random=random_str",
        f"{_FILTERS}.text": """
            camel_to_snake_case=to_snake_case check_whitelist_blacklist contains_whitespace
            human_to_bytes is_hex snake_to_camel_case=to_camelcase to_bytes to_num
        """,
    },
    "salt.utils.templates": {".services": "TEMPLATE_REGISTRY"},
    "salt.utils.url": {".web": "create parse redact_http_basic_auth strip_proto validate"},
    "salt.utils.user": {
        ".host": "chugid_and_umask get_default_group get_gid get_group_list get_user",
        f"{_FILTERS}.host": "get_uid",
    },
    "salt.utils.versions": {
        ".versions": """
            LooseVersion=Version StrictVersion=Version Version compare parse=Version version_cmp
            warn_until warn_until_date=warn_until
        """
    },
    "salt.utils.x509": {
        ".certificates": "is_pair load_cert load_privkey load_pubkey verify_signature",
        "cryptography.exceptions": "InvalidSignature",
        "cryptography.x509": "cx509=*",
        "saltern.modules.x509.names": "NAME_ATTRS_OID=FIELDS",
    },
    "salt.utils.yaml": {
        ".formats": "dump=safe_dump load=safe_load safe_dump safe_load",
        "yaml": "SaltYamlSafeLoader=SafeLoader YAMLError parser scanner",
    },
    "salt.utils.yamlloader": {
        ".formats": "load=safe_load safe_load",
        "yaml": "SaltYamlSafeLoader=SafeLoader",
    },
    "salt.version": {
        ".versions": "__version__=VERSION",
        "saltern": "__version_info__=SALT_VERSION",
    },
    "salt.wheel": {".clients": "Wheel=WheelClient WheelClient"},
}

# Modules that have moved from Salt to an extension, which still imports them by the old name.
_DOCKER = "saltext.dockermod.utils.dockermod"
MOVED = {
    "salt.utils.dockermod": _DOCKER,
    "salt.utils.dockermod.__init__": _DOCKER,
    "salt.utils.dockermod.translate.container": f"{_DOCKER}.translate.container",
    "salt.utils.dockermod.translate.helpers": f"{_DOCKER}.translate.helpers",
    "salt.utils.dockermod.translate.network": f"{_DOCKER}.translate.network",
}

# These import, and have no names. Extensions need them only for a few functions, such as those
# that run Salt itself inside a container.
EMPTY = ("salt.client.ssh.state", "salt.utils.thin", "salt.utils.vt")
