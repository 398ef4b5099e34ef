#!/bin/sh
# Lays out an installation: stage.sh BINARY DESTDIR PREFIX, from the top of the source.
set -eu
umask 022
scalerd=$1 prefix=$3 to=$2$3

mkdir -p "$to/bin" "$to/lib/systemd/system" "$to/share/scalerd" "$to/share/man/man1" \
	"$to/share/bash-completion/completions" "$to/share/zsh/site-functions" "$to/share/fish/vendor_completions.d"
install -m 755 "$scalerd" "$to/bin/scalerd"
sed "s|/usr/bin/scalerd|$prefix/bin/scalerd|" systemd/scalerd.service >"$to/lib/systemd/system/scalerd.service"

"$scalerd" completion bash >"$to/share/bash-completion/completions/scalerd"
"$scalerd" completion zsh >"$to/share/zsh/site-functions/_scalerd"
"$scalerd" completion fish >"$to/share/fish/vendor_completions.d/scalerd.fish"
"$scalerd" man "$to/share/man/man1"
gzip -9nf "$to"/share/man/man1/scalerd*.1

# The example policy stays out of /etc, where "scalerd init" writes the real one.
cp -R README.md CHANGELOG.md docs configs "$to/share/scalerd"
chmod -R u=rwX,go=rX "$to/share/scalerd"
