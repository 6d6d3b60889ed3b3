"""The built-in kinds of `ext_pillar`. Each is imported only if the config names it."""
