about: cp functions list, hash, copy and cache files of the state tree
files:
  states/web/init.sls: "{}\n"
  states/web/conf.sls: "{}\n"
  states/web/files/run.sh: {text: "#!/bin/sh\n", mode: "0750"}
  states/web/files/motd.j2: "{{ greeting }} {{ grains.id }}\n"
  states/web/files/empty: {dir: true}
  states/web/link: {link: conf.sls}
  states/website.txt: "site\n"
  work/into: {dir: true}
steps:
  - cp.envs
  - cp.list_states
  - cp.list_master
  - cp.list_master prefix=/web/f
  - cp.list_master_dirs
  - cp.list_master_symlinks
  - cp.get_file_str salt://website.txt
  - cp.get_file_str salt://absent
  - cp.hash_file salt://website.txt
  - cp.hash_file salt://absent
  - cp.stat_file salt://web/files/run.sh
  - cp.stat_file salt://web/files/run.sh octal=False
  - cp.stat_file salt://absent
  - cp.get_file salt://website.txt @WORK@/copy
  - cp.get_file salt://website.txt @WORK@/into
  - cp.get_file salt://website.txt @WORK@/new/copy
  - cp.get_file salt://web/files/run.sh @WORK@/new/deep/run.sh makedirs=True
  - cp.get_file salt://absent @WORK@/absent
  - cp.get_file salt://website.txt '@WORK@/named-{{ grains.id }}' template=jinja
  - cp.get_dir salt://web/files @WORK@/dir
  - cp.get_template salt://web/files/motd.j2 @WORK@/motd greeting=Hello
  - cp.get_url salt://website.txt @WORK@/by-url
  - cp.get_url salt://website.txt None
  - cp.is_cached salt://web/conf.sls
  - cp.cache_file salt://web/conf.sls
  - cp.is_cached salt://web/conf.sls
  - cp.cache_file salt://absent
  - cp.cache_files salt://web/init.sls,salt://absent
  - cp.cache_dir salt://web exclude_pat='*.sls'
