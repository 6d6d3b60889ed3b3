database:
  backup_password: only-an-example
  settings:
    max_connections: 300
