#!/bin/sh
# The policy, the drop-in and the state are the administrator's, and stay.
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
fi
exit 0
