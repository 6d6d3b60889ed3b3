"""PostgreSQL, through `psql`."""
