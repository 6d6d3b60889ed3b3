"""Which published Salt extension has a module, so that an error can say what to install."""

# The package `saltext-NAME`, and globs for its execution and state modules.
_MODULES = {
    "acme": "acme",
    "apache": "apache apache_*",
    "apcups": "apcups",
    "azurerm": "azurerm_*",
    "bitwarden": "bitwarden",
    "boto3": "boto3_*",
    "btrfs": "btrfs",
    "cassandra": "cassandra_cql",
    "consul": "consul",
    "dockermod": "docker docker_* dockercompose",
    "elasticsearch": "elasticsearch",
    "freezer": "freezer",
    "github": "github",
    "grafana": "grafana4 grafana4_*",
    "haproxy": "haproxy",
    "helm": "helm",
    "influxdb": "influxdb influxdb_*",
    "kubernetes": "kubernetes",
    "mattermost": "mattermost",
    "mongodb": "mongodb mongodb_*",
    "mysql": "mysql mysql_*",
    "namecheap": "namecheap_*",
    "nix": "nix",
    "openscap": "openscap",
    "pagerduty": "pagerduty pagerduty_*",
    "pushover": "pushover",
    "rebootmgr": "rebootmgr",
    "redis": "redis",
    "servicenow": "servicenow",
    "snap": "snap",
    "splunk": "splunk splunk_search",
    "telegram": "telegram",
    "transactional-update": "transactional_update",
    "ufw": "ufw",
    "vault": "vault vault_*",
    "virt": "virt",
    "zabbix": "zabbix zabbix_*",
    "zfs": "zfs zpool",
    "zookeeper": "zookeeper zk_concurrency",
}


def extension_with(name: str) -> str | None:
    """The package that has a module, or the module of a function such as `zfs.list`."""
    from fnmatch import fnmatchcase

    module = name.partition(".")[0]
    for package, patterns in _MODULES.items():
        if any(fnmatchcase(module, pattern) for pattern in patterns.split()):
            return f"saltext-{package}"
    return None


def extension_hint(name: str) -> str:
    """A sentence to append to an error; "" if no extension is known to have it."""
    package = extension_with(name)
    return f" The extension {package} has it." if package else ""
