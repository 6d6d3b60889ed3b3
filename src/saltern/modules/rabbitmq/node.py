"""The node itself: its application, its cluster and its plugins."""

from saltern.modules.rabbitmq.tools import control
from saltern.registry import Context, execution

_PLUGINS = "rabbitmq-plugins"


@execution("rabbitmq.status", effect="reads")
def status(ctx: Context, runas: str | None = None) -> str:
    """Give the node's report on itself.

    Example: salt mq01 rabbitmq.status
    """
    return control(runas, "status")


@execution("rabbitmq.cluster_status", effect="reads")
def cluster_status(ctx: Context, runas: str | None = None) -> str:
    """Give the node's report on its cluster.

    Example: salt mq01 rabbitmq.cluster_status
    """
    return control(runas, "cluster_status")


@execution("rabbitmq.stop_app", effect="writes")
def stop_app(ctx: Context, runas: str | None = None) -> str:
    """Stop the broker, and leave its Erlang node running.

    Example: salt mq01 rabbitmq.stop_app
    """
    return control(runas, "stop_app")


@execution("rabbitmq.start_app", effect="writes")
def start_app(ctx: Context, runas: str | None = None) -> str:
    """Start the broker after `rabbitmq.stop_app`.

    Example: salt mq01 rabbitmq.start_app
    """
    return control(runas, "start_app")


@execution("rabbitmq.reset", effect="writes")
def reset(ctx: Context, runas: str | None = None) -> str:
    """Leave the cluster and delete all users, virtual hosts and messages. Stop the broker first.

    Example: salt mq01 rabbitmq.reset
    """
    return control(runas, "reset")


@execution("rabbitmq.force_reset", effect="writes")
def force_reset(ctx: Context, runas: str | None = None) -> str:
    """Do as `rabbitmq.reset`, without consulting the cluster.

    Example: salt mq01 rabbitmq.force_reset
    """
    return control(runas, "force_reset")


@execution("rabbitmq.join_cluster", effect="writes")
def join_cluster(
    ctx: Context,
    host: str,
    user: str = "rabbit",
    ram_node: bool | None = None,
    runas: str | None = None,
) -> dict[str, str]:
    """Join the cluster of the node `user`@`host`. The broker stops meanwhile, and loses its data.

    Example: salt mq01 rabbitmq.join_cluster mq02
    """
    stop_app(ctx, runas)
    try:
        options = ["--ram"] if ram_node else []
        return {"Join": control(runas, "join_cluster", f"{user}@{host}", options=options)}
    finally:
        start_app(ctx, runas)


@execution("rabbitmq.list_available_plugins", effect="reads")
def list_available_plugins(ctx: Context, runas: str | None = None) -> list[str]:
    """List the plugins that are installed.

    Example: salt mq01 rabbitmq.list_available_plugins
    """
    return control(runas, "list", options=["--silent", "--minimal"], tool=_PLUGINS).split()


@execution("rabbitmq.list_enabled_plugins", effect="reads")
def list_enabled_plugins(ctx: Context, runas: str | None = None) -> list[str]:
    """List the plugins that are enabled, also those that are only needed by another.

    Example: salt mq01 rabbitmq.list_enabled_plugins
    """
    return control(runas, "list", options=["--silent", "--minimal", "-e"], tool=_PLUGINS).split()


@execution("rabbitmq.plugin_is_enabled", effect="reads")
def plugin_is_enabled(ctx: Context, name: str, runas: str | None = None) -> bool:
    """Tell whether a plugin is enabled.

    Example: salt mq01 rabbitmq.plugin_is_enabled rabbitmq_management
    """
    return name in list_enabled_plugins(ctx, runas)


@execution("rabbitmq.enable_plugin", effect="writes")
def enable_plugin(ctx: Context, name: str, runas: str | None = None) -> dict[str, str]:
    """Enable a plugin, and those that it needs.

    Example: salt mq01 rabbitmq.enable_plugin rabbitmq_management
    """
    return {"Enabled": control(runas, "enable", name, tool=_PLUGINS)}


@execution("rabbitmq.disable_plugin", effect="writes")
def disable_plugin(ctx: Context, name: str, runas: str | None = None) -> dict[str, str]:
    """Disable a plugin, and those that need it.

    Example: salt mq01 rabbitmq.disable_plugin rabbitmq_management
    """
    return {"Disabled": control(runas, "disable", name, tool=_PLUGINS)}
