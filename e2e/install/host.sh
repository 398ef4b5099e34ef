#!/bin/bash
# Process 1 of a scratch host: this machine's files under overlays, which go
# with it when its standard input closes. $1 is an empty folder.
set -eu
mount -t tmpfs scratch "$1"
for folder in etc opt usr var; do
	mkdir "$1/$folder" "$1/$folder.work"
	mount -t overlay overlay -o "lowerdir=/$folder,upperdir=$1/$folder,workdir=$1/$folder.work" "/$folder"
done
mount -t tmpfs -o mode=755 run /run
mkdir -p /run/systemd/system
echo ready
cat >/dev/null
