# Secrets go by id, which a minion's key proves. It could claim any grain.
base:
  '*':
    - company
  'web*':
    - sites
  'db*':
    - database
  'router*':
    - routers
