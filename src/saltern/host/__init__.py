"""Acting on this host: running programs and replacing files safely."""
