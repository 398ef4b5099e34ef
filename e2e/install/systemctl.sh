#!/bin/bash
# Stands in for systemd on a scratch host, with the unit's user, environment,
# state folder and command.
set -eu
echo "$*" >>/run/systemctl.log

setting() {
	shopt -s nullglob
	sed -n "s/^$1=//p" /usr/lib/systemd/system/scalerd.service /etc/systemd/system/scalerd.service.d/*.conf | tail -n 1
}

start() {
	local user command
	user=$(setting User)
	read -ra command <<<"$(setting ExecStart)"
	install -d -o "$user" "/var/lib/$(setting StateDirectory)"
	mapfile -t environment </etc/default/scalerd
	env -i PATH=/usr/bin "${environment[@]}" setsid setpriv --reuid="$user" --regid="$(id -g "$user")" --init-groups --no-new-privs \
		"${command[@]}" </dev/null &>>/run/scalerd.log &
	echo $! >/run/scalerd.pid
}

stop() {
	[[ -e /run/scalerd.pid ]] || return 1
	kill "$(</run/scalerd.pid)"
	tail --pid="$(</run/scalerd.pid)" -s 0.1 -f /dev/null
	rm /run/scalerd.pid
}

case $* in
"enable --now scalerd"*) start ;;
"disable --now scalerd"* | "stop scalerd"*) stop || true ;;
"try-restart scalerd"*) if stop; then start; fi ;;
esac
