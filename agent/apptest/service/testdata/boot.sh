#!/bin/sh
# Usage: boot.sh SCRATCH CGROUP
# Boots systemd on a throwaway overlay of this machine, in namespaces of its own with loopback only.
# It has no services but the journal. SCRATCH/share is /share there.
set -eu
scratch=$1
if [ $$ != 1 ]; then
	echo $$ >"$2/cgroup.procs"
	exec unshare --mount --propagation private --pid --net --ipc --uts --cgroup --fork --kill-child "$0" "$scratch"
fi

mkdir "$scratch/layers" "$scratch/root"
mount -t tmpfs tmpfs "$scratch/layers"
mkdir "$scratch/layers/upper" "$scratch/layers/work"
mount -t overlay overlay -o "lowerdir=/,upperdir=$scratch/layers/upper,workdir=$scratch/layers/work" "$scratch/root"
cd "$scratch/root"

mount -t proc proc proc
mount --bind -o ro proc/sys proc/sys
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
for folder in dev run tmp var/log etc/systemd; do
	mount -t tmpfs -o mode=755 tmpfs "$folder"
done
chmod 1777 tmp
for device in null zero full random urandom tty; do
	cp -a "/dev/$device" dev
done
mkdir -p dev/pts dev/shm share etc/systemd/system run/units
mount --bind "$scratch/share" share
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx dev/ptmx
ln -s /proc/self/fd dev/fd

# Hide this machine's own units, and its policy on starting them.
for unit in systemd-journald.service systemd-journald.socket sysinit.target basic.target multi-user.target; do
	cp "lib/systemd/system/$unit" run/units
done
rm -rf ./lib/systemd/system ./lib/systemd/system-generators ./usr/local/lib/systemd ./usr/sbin/policy-rc.d
mv run/units lib/systemd/system
mkdir -p var/lib/systemd
rm -f etc/machine-id
systemd-id128 new >etc/machine-id

mkdir .old
pivot_root . .old
umount -l /.old
exec env -i container=temblor-test /lib/systemd/systemd --unit=multi-user.target
