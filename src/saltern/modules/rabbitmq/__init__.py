"""The RabbitMQ node on this host, from version 3.8. `runas` is the user who runs its tools."""
