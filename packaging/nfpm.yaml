# "make package" sets the variables, and lays $ROOT out with stage.sh.
name: scalerd
arch: ${ARCH}
version: ${RELEASE}
release: ${REVISION}
section: admin
maintainer: The scalerd project <scalerd@localhost>
description: |
  Slurm-aware autoscaler
  Raises a node group's limits when jobs wait, keeps spares, falls back from Spot
  and holds a budget, on AWS PCS and on other Slurm clusters.

contents:
  - { src: "${ROOT}/usr/bin/scalerd", dst: /usr/bin/scalerd, expand: true }
  - { src: "${ROOT}/usr/lib/systemd/system/*", dst: /usr/lib/systemd/system/, expand: true }
  - { src: "${ROOT}/usr/share/man/man1/*", dst: /usr/share/man/man1/, expand: true }
  - { src: "${ROOT}/usr/share/bash-completion/completions/*", dst: /usr/share/bash-completion/completions/, expand: true }
  - { src: "${ROOT}/usr/share/fish/vendor_completions.d/*", dst: /usr/share/fish/vendor_completions.d/, expand: true }
  - { src: "${ROOT}/usr/share/zsh/site-functions/*", dst: /usr/share/zsh/vendor-completions/, expand: true, packager: deb }
  - { src: "${ROOT}/usr/share/zsh/site-functions/*", dst: /usr/share/zsh/site-functions/, expand: true, packager: rpm }
  - { src: "${ROOT}/usr/share/scalerd", dst: /usr/share/scalerd, expand: true, type: tree }

scripts:
  postinstall: packaging/postinstall.sh
  preremove: packaging/preremove.sh
  postremove: packaging/postremove.sh
