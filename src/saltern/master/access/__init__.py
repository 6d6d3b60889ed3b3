"""Who may do what: local users, and the passwords and tokens of `external_auth`."""
