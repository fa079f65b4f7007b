# The Debian and Ubuntu packages that each script needs. Sourced by common.sh.
# shellcheck shell=bash disable=SC2034

build_packages=(
  cmake ninja-build g++ binutils pkg-config
  libcli11-dev libdw-dev libelf-dev libfmt-dev libiberty-dev liblzma-dev libprotozero-dev
  libtraceevent-dev libxxhash-dev libzstd-dev libzydis-dev nlohmann-json3-dev zlib1g-dev
)

# What the recorder for boards links, in the version for their CPU.
recorder_packages=(
  libc6-dev libfmt-dev libprotozero-dev libtraceevent-dev libxxhash-dev libzstd-dev
)

unit_test_packages=(dwz libcapstone-dev libgmock-dev libgtest-dev librapidcheck-dev)

demo_packages=(gcc graphviz libjpeg-dev)

workload_packages=(gcc liblua5.4-dev libsqlite3-dev)

packaging_packages=(dpkg-dev)

bench_packages=(python3 rustc time uftrace)
if ! command -v perf >/dev/null; then
  grep -qs '^ID=ubuntu' /etc/os-release && bench_packages+=(linux-tools-generic) ||
    bench_packages+=(linux-perf)
fi

lint_packages=(black clang-format clang-tidy flake8 mypy python3 python3-pytest shellcheck)

test_packages=(
  python3-pytest python3-pytest-xdist
  # Toolchains whose output is traced.
  clang golang-go libc++-dev libc++abi-dev libomp-dev lld mold musl-tools rustc
  # Second opinions.
  strace valgrind
  # Readers of the page and the exports.
  protobuf-compiler
  # Readers of the packages, the man page and the completions.
  dpkg-dev groff-base zsh
  # Real programs.
  busybox gdb git make perl sqlite3 util-linux xz-utils
)
# Node.js often comes from elsewhere, and apt would replace it.
command -v node >/dev/null || test_packages+=(nodejs)

# Ubuntu has Chromium only as a snap, which must be installed by hand.
browser_packages=()
grep -qx ID=ubuntu /etc/os-release 2>/dev/null || browser_packages=(chromium)

cross_packages=(
  g++-aarch64-linux-gnu g++-arm-linux-gnueabi g++-arm-linux-gnueabihf g++-i686-linux-gnu
)

board_packages=(cpio openssh-client qemu-system-arm qemu-user)
more_board_packages=(qemu-system-x86)

# Each must have the very version of the C library or of the compiler, and so may upgrade them.
matching_packages=(lib32gomp1 lib32stdc++6 libc6-dbg libc6-i386)

fuzz_packages=(clang libclang-rt-dev)
