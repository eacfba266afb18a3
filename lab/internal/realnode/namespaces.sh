# Sets up the namespaces of real nodes. Each stage runs the next through exec.
# Every mount, address and sysctl here is made inside namespaces of our own.
set -eu

hierarchies() { cat "$OFFRAMP_LAB_PARENT/hierarchies"; }

# make_cgroup PATH: a cpuset takes no process until it has CPUs and memory.
make_cgroup() {
  mkdir -p "$1"
  for file in cpuset.cpus cpuset.mems; do
    if [ -f "$1/$file" ]; then cat "$1/../$file" >"$1/$file"; fi
  done
}

# enter_cgroups NAME: moves this shell to a new cgroup below the root of each hierarchy.
enter_cgroups() {
  hierarchies | while read -r name _; do
    make_cgroup "/sys/fs/cgroup/$name/$1"
    echo $$ >"/sys/fs/cgroup/$name/$1/cgroup.procs"
  done
}

# isolate UNSHARE_FLAGS STAGE ARGS...: killing this process ends everything inside.
isolate() {
  flags=$1
  shift
  # shellcheck disable=SC2086
  exec unshare $flags --mount --pid --uts --ipc --cgroup --fork --kill-child --mount-proc --propagation private \
    tini-static -- sh "$0" "$@"
}

# Inside a cgroup namespace, fresh mounts show only our own subtree.
mount_own_sys_and_run() {
  umount -R /sys
  mount -t sysfs -o ro sysfs /sys
  mount -t tmpfs tmpfs /sys/fs/cgroup
  hierarchies | while read -r name options _; do
    mkdir "/sys/fs/cgroup/$name"
    mount -t cgroup -o "$options" cgroup "/sys/fs/cgroup/$name"
  done
  mount -t tmpfs tmpfs /run
}

# The kubelet insists on machine-wide sysctls. It is shown files instead, and cannot write the real ones.
mask_sysctls() {
  mount --bind /proc/sys /proc/sys
  mount --bind /proc/sys/net /proc/sys/net
  mount -o remount,bind,ro /proc/sys
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    key=${setting%=*}
    echo "${setting#*=}" >"/run/${key##*/}"
    mount --bind "/run/${key##*/}" "/proc/sys/$key"
  done
}

stage=$1
shift
case $stage in
site) # COMMAND...
  hierarchies | while read -r _ _ own; do
    make_cgroup "$own"
    echo $$ >"$own/cgroup.procs"
  done
  echo "/proc/$$/ns/net" >"$OFFRAMP_LAB_PARENT/network"
  isolate --net inside-site "$@"
  ;;
inside-site)
  mount_own_sys_and_run
  ip link set lo up
  ip link add br0 address 02:00:00:00:00:01 type bridge
  ip address add 10.50.0.1/24 dev br0
  ip link set br0 up
  exec "$@"
  ;;
node) # NUMBER NAME DIRECTORY KUBELET_FLAGS...
  ip netns add "node$1"
  ip link add "node$1" type veth peer name eth0 netns "node$1"
  ip link set "node$1" master br0 up
  ip route add "10.244.$1.0/24" via "10.50.0.$((10 + $1))"
  enter_cgroups "node$1"
  exec nsenter --net="/run/netns/node$1" sh "$0" node-network "$@"
  ;;
node-network)
  isolate '' inside-node "$@"
  ;;
inside-node)
  number=$1 name=$2 dir=$3
  shift 3
  echo "$name" >/proc/sys/kernel/hostname
  mount_own_sys_and_run
  enter_cgroups pods
  enter_cgroups system
  # Every default socket and state path then works, and no two nodes share one.
  mkdir -p "$dir/lib" "$dir/log"
  mount --bind "$dir/lib" /var/lib
  mount --bind "$dir/log" /var/log
  mask_sysctls
  mount --make-rshared /

  ip link set lo up
  ip address add "10.50.0.$((10 + number))/24" dev eth0
  ip link set eth0 up
  ip route add default via 10.50.0.1
  for other in $(seq 1 "$OFFRAMP_LAB_MAX_NODES"); do
    [ "$other" = "$number" ] || echo "route add 10.244.$other.0/24 via 10.50.0.$((10 + other))"
  done | ip -batch -
  echo 1 >/proc/sys/net/ipv4/ip_forward

  containerd --config "$dir/containerd.toml" &
  # ctr gives up on a socket that exists and is not listening yet. The lab bounds this wait.
  until ctr version >/dev/null 2>&1; do sleep 0.2; done
  for image in "$OFFRAMP_LAB_PARENT"/images/*.tar; do
    ctr --namespace k8s.io images import "$image"
  done
  kube-proxy --config "$dir/kube-proxy.yaml" &
  # Root may lack the right to raise its own limit.
  exec kubelet --config "$dir/kubelet.yaml" --max-open-files "$(ulimit -Hn)" --node-ip "10.50.0.$((10 + number))" "$@"
  ;;
esac
