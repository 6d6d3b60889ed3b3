# RHEL 7's rpm 4.11 cannot read zstd. The bundle is compressed already.
%define _binary_payload w1.gzdio
%define _binary_filedigest_algorithm 8
%define __os_install_post %{nil}
%define debug_package %{nil}

Name: saltern
Version: @VERSION@
Release: 1
Summary: Configuration management that runs Salt's trees and commands
License: Apache-2.0
Group: System/Management
Packager: @MAINTAINER@
AutoReqProv: no
Requires: glibc >= 2.17
Requires(post): coreutils, grep, tar, util-linux, xz
Requires(preun): coreutils, grep

%description
Saltern is an independent replacement for Salt. This package holds the
master, the minion and every command, with a Python of their own. It can be
installed beside Salt, and starts no service.

%install
cp -a "%{tree}/." "%{buildroot}"

%pre
if [ -e /opt/saltern ] && [ ! -L /opt/saltern ]; then
    echo "/opt/saltern must be a link to a bundle. Move what is there away." >&2
    exit 1
fi

%post
/usr/lib64/saltern/setup install

%preun
if [ "$1" = 0 ]; then /usr/lib64/saltern/setup remove; fi

%postun
if [ -d /run/systemd/system ]; then systemctl daemon-reload || :; fi

%triggerin -- salt
/usr/lib64/saltern/setup logrotate

%triggerpostun -- salt
/usr/lib64/saltern/setup logrotate

%files
%defattr(-,root,root,-)
%config(noreplace) /etc/profile.d/saltern.sh
%license /usr/share/licenses/saltern
/usr/bin/saltern
/usr/lib64/saltern
/usr/lib/systemd/system/saltern-*
/usr/share/bash-completion/completions/saltern
/usr/share/fish/vendor_conf.d/saltern.fish
%doc /usr/share/man/man1/saltern.1.gz
/usr/share/saltern
/usr/share/zsh/site-functions/_saltern

%changelog
* @DATE@ @MAINTAINER@ - @VERSION@-1
- Package the bundle of this version.
