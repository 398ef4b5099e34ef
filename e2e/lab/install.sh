#!/bin/bash
# Unpacks Slurm of the Debian suite $1 into the folder $2. apt gets a private
# state, so nothing on the machine is installed or changed.
set -euo pipefail
umask 022
suite=$1 root=$2 state=$2.apt

# shellcheck disable=SC2016 # apt expands $(REPO_URI)
mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | sed -n '\|/debian/$|p' | sed -n 1p)
if [[ -z $mirror ]]; then
	echo "apt's sources name no Debian mirror: run the tests on Debian" >&2
	exit 1
fi

rm -rf "$root" "$state"
mkdir -p "$root" "$state"/{lists/partial,archives/partial,none}
touch "$state/status"
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" >"$state/sources.list"
apt=(apt-get -qq -o Acquire::Retries=3 -o Acquire::Languages=none -o "Dir::Cache=$state"
	-o "Dir::Etc::SourceList=$state/sources.list" -o "Dir::Etc::SourceParts=$state/none"
	-o "Dir::State::Lists=$state/lists" -o "Dir::State::status=$state/status")
"${apt[@]}" update --error-on=any
"${apt[@]}" install --download-only --no-install-recommends \
	slurmctld slurmd slurm-client munge bash dash coreutils util-linux
for package in "$state"/archives/*.deb; do
	dpkg -x "$package" "$root"
done

# Older suites keep files outside /usr, and a lab mounts only /usr.
for folder in bin sbin lib lib64; do
	if [[ -d $root/$folder && ! -L $root/$folder ]]; then
		mkdir -p "$root/usr/$folder"
		cp -a --remove-destination "$root/$folder/." "$root/usr/$folder"
		rm -r "${root:?}/$folder"
	fi
done
for daemon in slurmctld slurmd slurmstepd; do
	if [[ -e $root/usr/sbin/$daemon-wlm ]]; then
		ln -sf "$daemon-wlm" "$root/usr/sbin/$daemon"
	fi
done
rm -r "$state"
touch "$root/complete"
