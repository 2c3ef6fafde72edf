# build.sh runs nfpm in a folder that holds root/, a finished installation, and a link to packaging/.
name: temblor
arch: ${ARCH}
version: ${PACKAGE_VERSION}
version_schema: none
release: "1"
section: admin
priority: optional
maintainer: Temblor maintainers <maintainers@users.noreply.temblor.example>
license: Apache-2.0
description: |-
  agent that ships logs and metrics
  Temblor reads files, the journal, sockets and brokers, transforms the events
  with flows written in Tremor's languages, and delivers them with
  acknowledgements and disk queues. It runs as a sandboxed systemd service.
umask: 0o022
contents:
  - {src: root/usr/bin/temblor, dst: /usr/bin/temblor}
  - {src: root/etc/temblor/main.troy, dst: /etc/temblor/main.troy, type: config|noreplace}
  - {src: root/etc/temblor/temblor.env, dst: /etc/temblor/temblor.env, type: config|noreplace}
  - {dst: /etc/temblor, type: dir}
  - {src: root/usr/lib/sysusers.d/temblor.conf, dst: /usr/lib/sysusers.d/temblor.conf}
  - {src: root/usr/share/temblor, dst: /usr/share/temblor, type: tree}
  - {src: root/usr/share/doc/temblor, dst: /usr/share/doc/temblor, type: tree}
  - {src: root/usr/share/man/man1/temblor.1.gz, dst: /usr/share/man/man1/temblor.1.gz}
  - {src: root/usr/share/bash-completion/completions/temblor, dst: /usr/share/bash-completion/completions/temblor}
  - {src: root/usr/share/fish/vendor_completions.d/temblor.fish, dst: /usr/share/fish/vendor_completions.d/temblor.fish}

  - {packager: deb, src: root/usr/lib/systemd/system/temblor.service, dst: /lib/systemd/system/temblor.service}
  - {packager: deb, src: root/usr/share/zsh/site-functions/_temblor, dst: /usr/share/zsh/vendor-completions/_temblor}
  - {packager: deb, src: packaging/debian/copyright, dst: /usr/share/doc/temblor/copyright}
  - {packager: deb, src: packaging/debian/lintian-overrides, dst: /usr/share/lintian/overrides/temblor}
  - {packager: deb, src: changelog.Debian.gz, dst: /usr/share/doc/temblor/changelog.Debian.gz}

  - {packager: rpm, src: root/usr/lib/systemd/system/temblor.service, dst: /usr/lib/systemd/system/temblor.service}
  - {packager: rpm, src: root/usr/share/zsh/site-functions/_temblor, dst: /usr/share/zsh/site-functions/_temblor}
  # These systems keep /var/log/messages and its like for root alone.
  - {packager: rpm, src: packaging/read-all-logs.conf, dst: /usr/lib/systemd/system/temblor.service.d/read-all-logs.conf}
  - {packager: rpm, dst: /usr/lib/systemd/system/temblor.service.d, type: dir}
scripts:
  postinstall: packaging/scripts/postinstall.sh
  preremove: packaging/scripts/preremove.sh
  postremove: packaging/scripts/postremove.sh
recommends: [ca-certificates]
rpm:
  buildhost: localhost
