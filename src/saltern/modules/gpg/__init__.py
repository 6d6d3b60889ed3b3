"""OpenPGP keys and messages, through GnuPG 2.

`user` runs gpg, in `gnupghome` or else that user's own home; `keyring` replaces its public keys.
With `use_passphrase`, the pillar key `gpg_passphrase` unlocks a secret key.
"""
