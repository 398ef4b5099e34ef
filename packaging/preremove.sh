#!/bin/sh
# Hands the cluster back before scalerd is removed. Nothing here blocks the removal.
set -u

# dpkg says "remove", and rpm how many versions will be left. All else is an upgrade.
case ${1-} in
remove | 0) ;;
*) exit 0 ;;
esac

if [ -d /run/systemd/system ]; then
	systemctl disable --now scalerd.service
fi

# If scalerd never ran here, any fences are those of a daemon on another host.
state_dir=$(sed -n "s/^[[:space:]]*state_dir[[:space:]]*=[[:space:]]*[\"']\([^\"']*\).*/\1/p" /etc/scalerd/scalerd.toml 2>/dev/null)
(cd /etc/scalerd && [ -e "${state_dir:-/var/lib/scalerd}/lock" ]) 2>/dev/null || [ -e /var/lib/scalerd/lock ] || exit 0

user=$(cat /etc/systemd/system/scalerd.service /etc/systemd/system/scalerd.service.d/*.conf 2>/dev/null |
	sed -n 's/^[[:space:]]*User[[:space:]]*=[[:space:]]*\([^[:space:]]*\).*/\1/p' | tail -n 1)
user=${user:-slurm}

# As the service: its user, and its environment in place of root's.
# shellcheck disable=SC2016 # the inner shell expands $0
release='cd /; set -a; [ ! -r /etc/default/scalerd ] || . /etc/default/scalerd; exec timeout 20m "$0" release'
if ! env -i PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
	runuser -u "$user" -- sh -c "$release" "${SCALERD:-/usr/bin/scalerd}"; then
	cat >&2 <<-'MESSAGE'
		scalerd could not hand the whole cluster back, and is removed all the same.
		List its fences with: scontrol show reservations
		Once no node group is updating, lift each with: scontrol delete reservationname=scalerd-...
	MESSAGE
fi
exit 0
