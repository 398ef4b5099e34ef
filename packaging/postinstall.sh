#!/bin/sh
# Starts nothing. A service that is running moves to the new binary, and goes on
# from its policy, state and fences.
set -u

# The unit's user gets the two folders, so that it can run init and the daemon by hand.
for folder in /etc/scalerd /var/lib/scalerd; do
	if [ ! -e $folder ]; then
		mkdir -m 755 $folder
		if getent passwd slurm >/dev/null; then
			chown slurm: $folder
		fi
	fi
done

if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
	systemctl try-restart scalerd.service
fi
if [ ! -e /etc/scalerd/scalerd.toml ]; then
	echo "scalerd has no policy yet. To write one: sudo scalerd init --region REGION"
fi
exit 0
