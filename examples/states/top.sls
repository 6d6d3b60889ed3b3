base:
  'role:*':
    - match: grain
    - base
  'web*':
    - web
  'role:database':
    - match: grain
    - database
