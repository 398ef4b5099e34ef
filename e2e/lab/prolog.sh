#!/bin/bash
# Slurm looks at jobs whose nodes have booted every 30 s, and also when their
# PrologSlurmctld ends. This one ends as soon as the job's nodes have registered.
export SLURM_CONF=${0%/*}/slurm.conf PATH=/usr/bin
delay=$(sort -n "${0%/*}"/boot/* | tail -n 1)
[[ $delay == [0-9]* ]] || delay=0
while ((SECONDS < 20 + ${delay%.*})); do
	[[ $(sinfo -a -h -n "$SLURM_JOB_NODELIST" -O statecomplete:200) == *power@(ing_up|ed_down)* ]] || break
	sleep 0.5
done
exit 0
