#!/usr/bin/env bash
# Builds the images, then runs these tests confined. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

[[ $EUID == 0 ]] || { echo "The cluster tests need root." >&2; exit 2; }
for program in buildah cnitool containerd ctr etcd helm ip kube-apiserver kube-controller-manager \
  kube-scheduler kubectl kubelet micromamba mmdebstrap podman runc weed; do
  command -v "$program" >/dev/null || { echo "$program is not on PATH." >&2; exit 2; }
done

# Images stay in this folder between runs, apart from the user's own.
export ROADWORKS_CLUSTER_DIR=${ROADWORKS_CLUSTER_DIR:-/var/tmp/roadworks-test-cluster}
state=$ROADWORKS_CLUSTER_DIR
export CONTAINERS_STORAGE_CONF=$state/storage.conf CONTAINERS_CONF=$PWD/cluster_tests/containers.conf
export PODMAN_IGNORE_CGROUPSV1_WARNING=1
mkdir -p "$state/context" "$state/.config/containers"
cat >"$CONTAINERS_STORAGE_CONF" <<END
[storage]
driver = "overlay"
graphroot = "$state/images"
runroot = "$state/images-run"
END
echo '{"default": [{"type": "insecureAcceptAnything"}]}' >"$state/.config/containers/policy.json"
policy=--signature-policy=$state/.config/containers/policy.json
flags="$policy --pull=never --isolation=chroot --ulimit=nofile=4096:4096 --ulimit=nproc=4096:4096"
trusted=/etc/ssl/certs/ca-certificates.crt
flags+=" --volume=$trusted:$trusted:ro ${BUILD_FLAGS:-}"

# Bases made from packages need no registry. Debian 12's own Python is too old for our pins.
if ! podman image exists localhost/debian:test; then
  mmdebstrap --variant=apt --include=ca-certificates bookworm "$state/debian.tar"
  podman import "$policy" "$state/debian.tar" localhost/debian:test
  rm "$state/debian.tar"
fi
[[ -d $state/context/python ]] ||
  micromamba create -y -q -c conda-forge -p "$state/context/python" --relocate-prefix=/usr/local python=3.11
cp --update "$(command -v weed)" cluster_tests/postgres.sh "$state/context"
stand_in() {
  # shellcheck disable=SC2086
  buildah build $flags --layers --file=cluster_tests/stand-ins.Dockerfile --target="$1" \
    --tag="localhost/$1:test" "$state/context"
}
for name in python pause postgres s3; do stand_in $name; done
make images BUILDER=buildah BASE=localhost/python:test IMAGE=localhost/roadworks TAG=test BUILD_FLAGS="$flags"

HOME=$state exec cluster_tests/confine.sh .venv/bin/pytest cluster_tests -o "pythonpath=tests cluster_tests" \
  --basetemp="$state/last-run" "$@"
