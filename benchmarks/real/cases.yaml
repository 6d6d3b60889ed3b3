# Public formulas of github.com/saltstack-formulas, with pillars that need no network.
#   pillar: a file of the formula. `without` drops keys from it, and `extra` is merged over it.
#   packages: purged before the first run, and then offered by the local repository.
#   prepare: a shell command that runs in both roots before the first run.
users:
  repo: users-formula
  commit: ed4c1f0aaa4c808960371aa1b3b2f60440f1c366
  sls: users
  pillar: test/salt/pillar/default.sls
  # Salt fails where another account has that uid.
  without: ["users:buser:ssh_known_hosts", "users:buser:uid", "users:buser:unique"]
  packages: [libpam-google-authenticator]
sudoers:
  repo: sudoers-formula
  commit: ee93b6928d845fd8c18fb38f18ee45602762b1bc
  sls: sudoers,sudoers.included
  pillar: test/salt/pillar/default.sls
  packages: [sudo]
openssh:
  repo: openssh-formula
  commit: 49520e699a23ac744e179fd88bb15295485eabb0
  sls: openssh,openssh.config,openssh.client,openssh.banner
  pillar: test/salt/pillar/default.sls
  packages: [openssh-server, openssh-sftp-server, openssh-client]
  prepare: mkdir -p /run/sshd
nginx:
  repo: nginx-formula
  commit: 67871d08efe75cc9f8c3c4d9ccff83442687377b
  sls: nginx
  pillar: test/salt/default/pillar/nginx.sls
  # The search for a prime takes a random time.
  without: ["nginx:dh_param", "nginx:servers:managed:mysite_with_require"]
  packages: [nginx, nginx-common]
cron:
  repo: cron-formula
  commit: 64260e85b05683b2ef61d1bad58556ba411233b0
  sls: cron
  pillar: pillar.example
  extra: {cron: {lookup: {pkg: cron}}}
  packages: [cron]
logrotate:
  repo: logrotate-formula
  commit: b2ad10667a79642c321bcaaf3e92c27d361276bd
  sls: logrotate,logrotate.jobs
  pillar: pillar.example
  packages: [logrotate]
locale:
  repo: locale-formula
  commit: 1c5493e89c8d3e1a80a2e237920e3256f8f3147c
  sls: locale
  pillar: pillar.example
  prepare: systemctl start dbus
timezone:
  repo: timezone-formula
  commit: e07e121fc5d51478b23113fbb3b44fa219fb00bd
  sls: timezone
  pillar: pillar.example
  prepare: systemctl start dbus
vim:
  repo: vim-formula
  commit: 4b9d387965562e6648054380ecc64ac615c08236
  sls: vim,vim.salt
  pillar: pillar.example
  packages: [vim]
postgres:
  repo: postgres-formula
  commit: 7529300c287b1c288af0f494ca668c2217bd1c5d
  sls: postgres
  pillar: test/salt/pillar/postgres.sls
  extra: {postgres.port: "5432", postgres: {config_backup: .backup}}
  packages: [postgresql, postgresql-15, postgresql-client-15]
  # In a throwaway root, systemd would wait for ever for the server's PID file.
  prepare: |
    localedef -i en_US -f UTF-8 en_US.UTF-8
    mkdir -p /etc/systemd/system/postgresql@.service.d && cd /etc/systemd/system/postgresql@.service.d
    printf '[Service]\nPIDFile=\nGuessMainPID=no\nRemainAfterExit=yes\n' >bench.conf
    systemctl daemon-reload
