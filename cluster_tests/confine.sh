#!/usr/bin/env bash
# Runs a command in namespaces and cgroups of its own, with no way out to any network.
# A kubelet needs this: left alone, it rewrites kernel settings for the whole host.
set -euo pipefail

guarded=(vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops
  kernel/keys/root_maxkeys kernel/keys/root_maxbytes)
host_settings() { (cd /proc/sys && grep -H . "${guarded[@]}" net/ipv4/ip_forward); }

# For each cgroup v1 hierarchy: its mount point, its controllers and our place in it.
hierarchies() {
  local controllers path mount
  while IFS=: read -r _ controllers path; do
    mount=/sys/fs/cgroup/${controllers#name=}
    if [[ $controllers && -d $mount ]]; then echo "$mount $controllers $path"; fi
  done </proc/self/cgroup
}

inside() {
  [[ $$ == 1 ]]
  local mounts mount controllers name
  mounts=$(hierarchies)
  mount -t tmpfs tmpfs /sys/fs/cgroup
  while read -r mount controllers _; do
    mkdir "$mount"
    mount -t cgroup -o "${controllers/#name=/none,name=}" cgroup "$mount"
    for name in ${controllers//,/ }; do
      [[ $controllers != *,* ]] || ln -s "$mount" "/sys/fs/cgroup/$name"
    done
  done <<<"$mounts"

  for name in /run /var/lib /var/log; do mount -t tmpfs tmpfs "$name"; done
  mount --bind /proc/sys /proc/sys
  mount --bind /proc/sys/net /proc/sys/net
  mount -o remount,bind,ro /proc/sys
  for name in "${guarded[@]}"; do
    cat "/proc/sys/$name" >"/run/${name//\//.}"
    mount --bind "/run/${name//\//.}" "/proc/sys/$name"
  done
  mount --make-rshared /

  ip link set lo up
  ip link add cni0 type bridge
  ip address add 10.88.0.1/24 dev cni0
  ip link set cni0 up
  "$@"  # this shell stays as the first process, to collect orphans
}

outside() {
  [[ -d /sys/fs/cgroup/memory ]] || { echo "This needs a host with cgroup v1." >&2; exit 2; }
  local before groups=() group mount path status=0
  before=$(host_settings)
  while read -r mount _ path; do
    group=$mount$path/roadworks-test-$$
    mkdir "$group"
    groups+=("$group")
    if [[ -f $group/cpuset.cpus ]]; then cp "$group"/../cpuset.{cpus,mems} "$group"; fi
  done < <(hierarchies)

  trap : INT TERM  # so that the clean-up below still happens
  (
    for group in "${groups[@]}"; do echo "$BASHPID" >"$group/cgroup.procs"; done
    # When the first process ends, the kernel ends the rest and removes the network.
    exec unshare --net --mount --propagation private --cgroup --pid --uts --ipc \
      --fork --kill-child --mount-proc "$0" --inside "$@"
  ) || status=$?
  find "${groups[@]}" -depth -type d -delete

  diff <(echo "$before") <(host_settings) || { echo "The host's settings changed." >&2; exit 1; }
  echo "The host's kernel settings are unchanged."
  return "$status"
}

if [[ $1 == --inside ]]; then inside "${@:2}"; else outside "$@"; fi
