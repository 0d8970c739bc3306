# shellcheck shell=bash disable=SC2034
# Options and facts that the packing scripts share. Sourced, with their arguments.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
version=$(sed -n 's/^version = "\(.*\)".*/\1/p' "$root/Cargo.toml" | head -n 1)
binaries=${CARGO_TARGET_DIR:-$root/target}/release
out=${CARGO_TARGET_DIR:-$root/target}/packages
target=
is_for_registry=

fail() {
  echo "error: $*" >&2
  exit 1
}

usage() {
  cat <<USAGE
Usage: $0 [--binaries DIRECTORY] [--target TRIPLE] [--out DIRECTORY] [--for-registry]

  --binaries      Where rebase-mcp and rebase-mcpd were built (default: target/release)
  --target        The Rust target that they were built for (default: this machine's)
  --out           Where the packages go (default: target/packages)
  --for-registry  Have the npm launchers fetch their binaries from a registry, by name
USAGE
}

while (($#)); do
  case $1 in
    --binaries) binaries=${2:?--binaries needs a directory} ;;
    --target) target=${2:?--target needs a target triple} ;;
    --out) out=${2:?--out needs a directory} ;;
    --for-registry) is_for_registry=yes && shift && continue ;;
    -h | --help) usage && exit 0 ;;
    *) usage >&2 && fail "unknown option $1" ;;
  esac
  shift 2
done

[[ $target ]] || target=$(rustc --print host-tuple)
[[ $target =~ ^[a-z0-9_]+(-[a-z0-9_]+)+$ ]] || fail "$target is not a target triple"
suffix=
[[ $target != *-windows-* ]] || suffix=.exe
programs=("$binaries/rebase-mcp$suffix" "$binaries/rebase-mcpd$suffix")
for program in "${programs[@]}"; do
  [[ -f $program ]] || fail "$program is missing; run 'cargo build --release' or give --binaries"
  # The stamp tells a binary's release without running it, so this holds for other targets too.
  LC_ALL=C grep -qaF "rebase-mcpd-release:$version" "$program" ||
    fail "$program is not release $version; build it again"
done

mkdir -p "$out"
out=$(cd "$out" && pwd)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

# Lists every package in the output directory, so that runs for several targets add up.
write_checksums() (
  cd "$out" || exit
  shopt -s nullglob
  shasum -a 256 -- *.tar.gz *.zip *.tgz >SHA256SUMS
)
