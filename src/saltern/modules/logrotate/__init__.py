"""Read and change the configuration of logrotate."""
