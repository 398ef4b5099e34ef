#!/bin/bash
# A lab's ResumeProgram and SuspendProgram, told apart by the name it is run under.
cd "${0%/*}" || exit
export SLURM_CONF=$PWD/slurm.conf PATH=/usr/bin
now=${EPOCHREALTIME/./}
mapfile -t nodes < <(scontrol show hostnames "$1")
echo "$now ${0##*/} ${nodes[*]}" >>log/power.log
flock run/cloud.lock echo "${0##*/} ${nodes[*]}" >run/cloud
