# Model-written samples of each system's release files, and the grains that Salt 3008.4's own
# functions derive from them.
debian-12:
  etc:
    os-release: |
      PRETTY_NAME="Debian GNU/Linux 12 (bookworm)"
      NAME="Debian GNU/Linux"
      VERSION_ID="12"
      VERSION="12 (bookworm)"
      VERSION_CODENAME=bookworm
      ID=debian
    debian_version: |
      12.5
  grains:
    os: Debian
    os_family: Debian
    oscodename: bookworm
    osfullname: Debian GNU/Linux
    lsb_distrib_id: Debian GNU/Linux
    lsb_distrib_release: '12'
    lsb_distrib_codename: bookworm
    osrelease: '12'
    osrelease_info:
    - 12
    osmajorrelease: 12
    osfinger: Debian-12
debian-testing:
  etc:
    os-release: |
      PRETTY_NAME="Debian GNU/Linux trixie/sid"
      NAME="Debian GNU/Linux"
      VERSION_CODENAME=trixie
      ID=debian
    debian_version: |
      trixie/sid
  grains:
    os: Debian
    os_family: Debian
    oscodename: trixie
    osfullname: Debian GNU/Linux
    lsb_distrib_id: Debian GNU/Linux
    lsb_distrib_codename: trixie
    osrelease: trixie/sid
    osrelease_info:
    - trixie/sid
    osfinger: Debian-trixie/sid
ubuntu-24.04:
  etc:
    os-release: |
      PRETTY_NAME="Ubuntu 24.04.1 LTS"
      NAME="Ubuntu"
      VERSION_ID="24.04"
      VERSION="24.04.1 LTS (Noble Numbat)"
      VERSION_CODENAME=noble
      ID=ubuntu
      ID_LIKE=debian
      UBUNTU_CODENAME=noble
    lsb-release: |
      DISTRIB_ID=Ubuntu
      DISTRIB_RELEASE=24.04
      DISTRIB_CODENAME=noble
      DISTRIB_DESCRIPTION="Ubuntu 24.04.1 LTS"
    debian_version: |
      trixie/sid
  grains:
    lsb_distrib_id: Ubuntu
    lsb_distrib_release: '24.04'
    lsb_distrib_codename: noble
    lsb_distrib_description: Ubuntu 24.04.1 LTS
    os: Ubuntu
    os_family: Debian
    oscodename: noble
    osfullname: Ubuntu
    osrelease: '24.04'
    osrelease_info:
    - 24
    - 4
    osmajorrelease: 24
    osfinger: Ubuntu-24.04
mint-21:
  etc:
    os-release: |
      NAME="Linux Mint"
      VERSION="21.3 (Virginia)"
      ID="linuxmint"
      ID_LIKE="ubuntu debian"
      PRETTY_NAME="Linux Mint 21.3"
      VERSION_ID="21.3"
      VERSION_CODENAME="virginia"
    lsb-release: |
      DISTRIB_ID=LinuxMint
      DISTRIB_RELEASE=21.3
      DISTRIB_CODENAME=virginia
      DISTRIB_DESCRIPTION="Linux Mint 21.3 Virginia"
  grains:
    lsb_distrib_id: LinuxMint
    lsb_distrib_release: '21.3'
    lsb_distrib_codename: virginia
    lsb_distrib_description: Linux Mint 21.3 Virginia
    os: Mint
    os_family: Debian
    oscodename: virginia
    osfullname: Linux Mint
    osrelease: '21.3'
    osrelease_info:
    - 21
    - 3
    osmajorrelease: 21
    osfinger: Linux Mint-21
rhel-7:
  etc:
    os-release: |
      NAME="Red Hat Enterprise Linux Server"
      VERSION="7.9 (Maipo)"
      ID="rhel"
      ID_LIKE="fedora"
      VERSION_ID="7.9"
      PRETTY_NAME="Red Hat Enterprise Linux Server 7.9 (Maipo)"
      CPE_NAME="cpe:/o:redhat:enterprise_linux:7.9:GA:server"
    redhat-release: |
      Red Hat Enterprise Linux Server release 7.9 (Maipo)
  grains:
    os: RedHat
    os_family: RedHat
    oscodename: Maipo
    osfullname: Red Hat Enterprise Linux Server
    lsb_distrib_id: Red Hat Enterprise Linux Server
    lsb_distrib_release: '7.9'
    lsb_distrib_codename: Red Hat Enterprise Linux Server 7.9 (Maipo)
    osrelease: '7.9'
    osrelease_info:
    - 7
    - 9
    osmajorrelease: 7
    osfinger: Red Hat Enterprise Linux Server-7
rhel-9:
  etc:
    os-release: |
      NAME="Red Hat Enterprise Linux"
      VERSION="9.4 (Plow)"
      ID="rhel"
      ID_LIKE="fedora"
      VERSION_ID="9.4"
      PRETTY_NAME="Red Hat Enterprise Linux 9.4 (Plow)"
      CPE_NAME="cpe:/o:redhat:enterprise_linux:9::baseos"
    redhat-release: |
      Red Hat Enterprise Linux release 9.4 (Plow)
  grains:
    os: RedHat
    os_family: RedHat
    oscodename: Plow
    osfullname: Red Hat Enterprise Linux
    lsb_distrib_id: Red Hat Enterprise Linux
    lsb_distrib_release: '9.4'
    lsb_distrib_codename: Red Hat Enterprise Linux 9.4 (Plow)
    osrelease: '9.4'
    osrelease_info:
    - 9
    - 4
    osmajorrelease: 9
    osfinger: Red Hat Enterprise Linux-9
centos-7:
  etc:
    os-release: |
      NAME="CentOS Linux"
      VERSION="7 (Core)"
      ID="centos"
      ID_LIKE="rhel fedora"
      VERSION_ID="7"
      PRETTY_NAME="CentOS Linux 7 (Core)"
      CPE_NAME="cpe:/o:centos:centos:7"
    redhat-release: |
      CentOS Linux release 7.9.2009 (Core)
  grains:
    os: CentOS
    os_family: RedHat
    oscodename: CentOS Linux 7 (Core)
    osfullname: CentOS Linux
    lsb_distrib_id: CentOS Linux
    lsb_distrib_codename: CentOS Linux 7 (Core)
    osrelease: 7.9.2009
    osrelease_info:
    - 7
    - 9
    - 2009
    osmajorrelease: 7
    osfinger: CentOS Linux-7
centos-stream-9:
  etc:
    os-release: |
      NAME="CentOS Stream"
      VERSION="9"
      ID="centos"
      ID_LIKE="rhel fedora"
      VERSION_ID="9"
      PRETTY_NAME="CentOS Stream 9"
      CPE_NAME="cpe:/o:centos:centos:9"
    redhat-release: |
      CentOS Stream release 9
  grains:
    os: CentOS Stream
    os_family: RedHat
    oscodename: CentOS Stream 9
    osfullname: CentOS Stream
    lsb_distrib_id: CentOS Stream
    lsb_distrib_release: '9'
    lsb_distrib_codename: CentOS Stream 9
    osrelease: '9'
    osrelease_info:
    - 9
    osmajorrelease: 9
    osfinger: CentOS Stream-9
rocky-9:
  etc:
    os-release: |
      NAME="Rocky Linux"
      VERSION="9.4 (Blue Onyx)"
      ID="rocky"
      ID_LIKE="rhel centos fedora"
      VERSION_ID="9.4"
      PRETTY_NAME="Rocky Linux 9.4 (Blue Onyx)"
      CPE_NAME="cpe:/o:rocky:rocky:9::baseos"
    redhat-release: |
      Rocky Linux release 9.4 (Blue Onyx)
  grains:
    os: Rocky
    os_family: RedHat
    oscodename: Blue Onyx
    osfullname: Rocky Linux
    lsb_distrib_id: Rocky Linux
    lsb_distrib_release: '9.4'
    lsb_distrib_codename: Blue Onyx
    osrelease: '9.4'
    osrelease_info:
    - 9
    - 4
    osmajorrelease: 9
    osfinger: Rocky Linux-9
alma-8:
  etc:
    os-release: |
      NAME="AlmaLinux"
      VERSION="8.10 (Cerulean Leopard)"
      ID="almalinux"
      ID_LIKE="rhel centos fedora"
      VERSION_ID="8.10"
      PRETTY_NAME="AlmaLinux 8.10 (Cerulean Leopard)"
      CPE_NAME="cpe:/o:almalinux:almalinux:8::baseos"
    redhat-release: |
      AlmaLinux release 8.10 (Cerulean Leopard)
  grains:
    os: AlmaLinux
    os_family: RedHat
    oscodename: Cerulean Leopard
    osfullname: AlmaLinux
    lsb_distrib_id: AlmaLinux
    lsb_distrib_release: '8.10'
    lsb_distrib_codename: Cerulean Leopard
    osrelease: '8.10'
    osrelease_info:
    - 8
    - 10
    osmajorrelease: 8
    osfinger: AlmaLinux-8
oracle-9:
  etc:
    os-release: |
      NAME="Oracle Linux Server"
      VERSION="9.4"
      ID="ol"
      ID_LIKE="fedora"
      VERSION_ID="9.4"
      PRETTY_NAME="Oracle Linux Server 9.4"
      CPE_NAME="cpe:/o:oracle:linux:9:4:server"
    redhat-release: |
      Red Hat Enterprise Linux release 9.4 (Plow)
  grains:
    os: OEL
    os_family: RedHat
    oscodename: Oracle Linux Server 9.4
    osfullname: Oracle Linux Server
    lsb_distrib_id: Oracle Linux Server
    lsb_distrib_release: '9.4'
    lsb_distrib_codename: Oracle Linux Server 9.4
    osrelease: '9.4'
    osrelease_info:
    - 9
    - 4
    osmajorrelease: 9
    osfinger: Oracle Linux Server-9
fedora-40:
  etc:
    os-release: |
      NAME="Fedora Linux"
      VERSION="40 (Server Edition)"
      ID="fedora"
      VERSION_ID="40"
      VERSION_CODENAME=""
      PRETTY_NAME="Fedora Linux 40 (Server Edition)"
      CPE_NAME="cpe:/o:fedoraproject:fedora:40"
    redhat-release: |
      Fedora release 40 (Forty)
  grains:
    os: Fedora
    os_family: RedHat
    oscodename: ''
    osfullname: Fedora Linux
    lsb_distrib_id: Fedora Linux
    lsb_distrib_release: '40'
    lsb_distrib_codename: ''
    osrelease: '40'
    osrelease_info:
    - 40
    osmajorrelease: 40
    osfinger: Fedora Linux-40
amazon-2:
  etc:
    os-release: |
      NAME="Amazon Linux"
      VERSION="2"
      ID="amzn"
      ID_LIKE="centos rhel fedora"
      VERSION_ID="2"
      PRETTY_NAME="Amazon Linux 2"
      CPE_NAME="cpe:2.3:o:amazon:amazon_linux:2"
  grains:
    os: Amazon
    os_family: RedHat
    oscodename: Amazon Linux 2
    osfullname: Amazon Linux
    lsb_distrib_id: Amazon Linux
    lsb_distrib_release: '2'
    lsb_distrib_codename: Amazon Linux 2
    osrelease: '2'
    osrelease_info:
    - 2
    osmajorrelease: 2
    osfinger: Amazon Linux-2
amazon-2023:
  etc:
    os-release: |
      NAME="Amazon Linux"
      VERSION="2023"
      ID="amzn"
      ID_LIKE="fedora"
      VERSION_ID="2023"
      PRETTY_NAME="Amazon Linux 2023.5.20240805"
      CPE_NAME="cpe:2.3:o:amazon:amazon_linux:2023"
  grains:
    os: Amazon
    os_family: RedHat
    oscodename: Amazon Linux 2023.5.20240805
    osfullname: Amazon Linux
    lsb_distrib_id: Amazon Linux
    lsb_distrib_release: '2023'
    lsb_distrib_codename: Amazon Linux 2023.5.20240805
    osrelease: '2023'
    osrelease_info:
    - 2023
    osmajorrelease: 2023
    osfinger: Amazon Linux-2023
sles-15:
  etc:
    os-release: |
      NAME="SLES"
      VERSION="15-SP6"
      VERSION_ID="15.6"
      PRETTY_NAME="SUSE Linux Enterprise Server 15 SP6"
      ID="sles"
      ID_LIKE="suse"
      CPE_NAME="cpe:/o:suse:sles:15:sp6"
  grains:
    os: SUSE
    os_family: Suse
    oscodename: SUSE Linux Enterprise Server 15 SP6
    osfullname: SLES
    lsb_distrib_id: SLES
    lsb_distrib_release: '15.6'
    lsb_distrib_codename: SUSE Linux Enterprise Server 15 SP6
    osrelease: '15.6'
    osrelease_info:
    - 15
    - 6
    osmajorrelease: 15
    osfinger: SLES-15
sl-micro-6:
  etc:
    os-release: |
      NAME="SLES"
      VERSION="16.0"
      VERSION_ID="16.0"
      PRETTY_NAME="SUSE Linux Enterprise Server 16.0"
      ID="sles"
      ID_LIKE="suse opensuse"
      CPE_NAME="cpe:/o:suse:sles:16:16.0"
      SUSE_SUPPORT_PRODUCT="SUSE Linux Micro"
      SUSE_SUPPORT_PRODUCT_VERSION="6.2"
      SUSE_PRETTY_NAME="SUSE Linux Micro 6.2"
  grains:
    os: SUSE
    os_family: Suse
    oscodename: SUSE Linux Micro 6.2
    osfullname: SL-Micro
    lsb_distrib_id: SLES
    lsb_distrib_release: '16.0'
    lsb_distrib_codename: SUSE Linux Enterprise Server 16.0
    osrelease: '6.2'
    osrelease_info:
    - 6
    - 2
    osmajorrelease: 6
    osfinger: SL-Micro-6
leap-15:
  etc:
    os-release: |
      NAME="openSUSE Leap"
      VERSION="15.6"
      ID="opensuse-leap"
      ID_LIKE="suse opensuse"
      VERSION_ID="15.6"
      PRETTY_NAME="openSUSE Leap 15.6"
      CPE_NAME="cpe:/o:opensuse:leap:15.6"
  grains:
    os: SUSE
    os_family: Suse
    oscodename: openSUSE Leap 15.6
    osfullname: Leap
    lsb_distrib_id: openSUSE Leap
    lsb_distrib_release: '15.6'
    lsb_distrib_codename: openSUSE Leap 15.6
    osrelease: '15.6'
    osrelease_info:
    - 15
    - 6
    osmajorrelease: 15
    osfinger: Leap-15
tumbleweed:
  etc:
    os-release: |
      NAME="openSUSE Tumbleweed"
      # VERSION="20240815"
      ID="opensuse-tumbleweed"
      ID_LIKE="opensuse suse"
      VERSION_ID="20240815"
      PRETTY_NAME="openSUSE Tumbleweed"
      CPE_NAME="cpe:2.3:o:opensuse:tumbleweed:20240815:*:*:*:*:*:*:*"
  grains:
    os: SUSE
    os_family: Suse
    oscodename: openSUSE Tumbleweed
    osfullname: openSUSE Tumbleweed
    lsb_distrib_id: openSUSE Tumbleweed
    lsb_distrib_release: '20240815'
    lsb_distrib_codename: openSUSE Tumbleweed
    osrelease: '20240815'
    osrelease_info:
    - 20240815
    osmajorrelease: 20240815
    osfinger: openSUSE Tumbleweed-20240815
alpine-3.20:
  etc:
    os-release: |
      NAME="Alpine Linux"
      ID=alpine
      VERSION_ID=3.20.2
      PRETTY_NAME="Alpine Linux v3.20"
  grains:
    os: Alpine
    os_family: Alpine
    oscodename: Alpine Linux v3.20
    osfullname: Alpine Linux
    lsb_distrib_id: Alpine Linux
    lsb_distrib_release: 3.20.2
    lsb_distrib_codename: Alpine Linux v3.20
    osrelease: 3.20.2
    osrelease_info:
    - 3
    - 20
    - 2
    osmajorrelease: 3
    osfinger: Alpine Linux-3
arch:
  etc:
    os-release: |
      NAME="Arch Linux"
      PRETTY_NAME="Arch Linux"
      ID=arch
      BUILD_ID=rolling
  grains:
    os: Arch
    os_family: Arch
    oscodename: Arch Linux
    osfullname: Arch Linux
    lsb_distrib_id: Arch Linux
    lsb_distrib_codename: Arch Linux
    osrelease: ''
