#!/bin/bash
# Process 1 of a lab's own namespaces, started in the lab's folder. When its
# standard input closes it ends, and the kernel ends every daemon and job with it.
# $1 is the unpacked Slurm; $2 and $3 are the SlurmUser's user and group ids.
set -eu
echo localhost >/proc/sys/kernel/hostname
mount --bind hosts /etc/hosts
mount --bind nsswitch.conf /etc/nsswitch.conf
mount --bind "$1/usr" /usr
hash -r
munged --force --key-file="$PWD/munge.key" --socket="$PWD/run/munge.sock" \
	--pid-file="$PWD/run/munged.pid" --seed-file="$PWD/run/munged.seed" --log-file="$PWD/log/munged.log"
set +e
instance_option=$([[ $(slurmd -V) == *" 22."* ]] || echo --instance-id)

# boot reads the node's group's way of booting: a delay, "never" or "fail REASON".
boot() {
	local node=$1 how reason
	read -r how reason <"boot/${node%-*}"
	case $how in
	never) ;;
	fail)
		echo "$reason" >"run/$node.failed"
		scontrol update nodename="$node" state=power_down_force reason="$reason"
		;;
	*)
		sleep "$how"
		exec slurmd -D -b -N "$node" ${instance_option:+"$instance_option=i-$node"} &>/dev/null
		;;
	esac
}

# cloud starts and stops slurmd, which needs root, for the power programs, which lack it.
cloud() {
	local -A machine
	local action nodes node options
	while read -r action nodes; do
		if [[ $action == join ]]; then
			IFS='|' read -r -a options <<<"$nodes"
			slurmd -D -N "${options[@]}" </dev/null &>/dev/null &
			machine[${options[0]}]=$!
			continue
		fi
		for node in $nodes; do
			if [[ ${machine[$node]-} ]]; then
				kill -KILL "${machine[$node]}" 2>/dev/null
				unset "machine[$node]"
			fi
			if [[ $action == resume ]]; then
				boot "$node" </dev/null &
				machine[$node]=$!
			elif [[ -e run/$node.failed ]]; then
				scontrol update nodename="$node" reason="$(<"run/$node.failed")" </dev/null
				rm "run/$node.failed"
			fi
		done
	done
}
cloud <>run/cloud &

while true; do
	flock run/controller.lock true # the lab holds this lock to keep the controller down
	rm -f run/stopped
	setpriv --reuid="$2" --regid="$3" --clear-groups slurmctld -D &>log/slurmctld.out || sleep 0.5
	touch run/stopped
done &

cat >/dev/null
