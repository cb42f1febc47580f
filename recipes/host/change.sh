# shellcheck shell=bash
# What the host fixes share: the options, the diff, atomic writes, the backup and the undo.
#
# A fix sets FIX to its name, fills `planned` and `commands`, and calls `finish`.
# Paths are as the target machine sees them; ROOT goes in front where a file is opened.

export LC_ALL=C PATH="$PATH:/usr/sbin:/sbin"
shopt -s nullglob
umask 022

ROOT=
ROOT_GIVEN=
ACTION=show
MAX_BYTES=65536
declare -A planned=()  # path: its new content
declare -A previous=() # path: its content now, if it exists
commands=()            # lines of plain words, to run once the files are written
undo_commands=()

# `envbuild host --json` reads these pairs.
record() { [[ -z $ENVBUILD_RECORD ]] || printf '%s\0%s\0' "$1" "$2" >>"$ENVBUILD_RECORD"; }
say() { printf '%s\n' "$@"; }
warn() { record warning "$1"; say "warning: $1" | fold -s -w 100; }
state() { record state "$1"; say "" "State: $2"; }

# stop STATUS CAUSE [NEXT_STEP...]
stop() {
  record state refused
  record error "$2"
  say "error: $2" "" "${@:3}" >&2
  exit "$1"
}

parse_options() {
  while (($#)); do
    case $1 in
      --root=* | --mode=*) set -- "${1%%=*}" "${1#*=}" "${@:2}"; continue ;;
      --apply) [[ $ACTION == undo ]] || ACTION=apply ;;
      --undo) ACTION=undo ;;
      --root)
        [[ -d $2 ]] || stop 2 "--root '$2' is not a folder." "Name the root of a Linux system."
        ROOT=$(realpath -- "$2") ROOT_GIVEN=yes
        ROOT=${ROOT%/}
        shift
        ;;
      --mode)
        [[ -n $MODE ]] || stop 2 "unknown option '$1'." "$(usage)"
        (($# > 1)) || stop 2 "--mode needs a value." "$(usage)"
        MODE=$2
        shift
        ;;
      -h | --help) usage; exit 0 ;;
      *) stop 2 "unknown option '$1'." "$(usage)" ;;
    esac
    shift
  done
  hash cmp diff 2>/dev/null || stop 1 "this needs cmp and diff." "Install the package diffutils."
  BACKUP=/var/lib/envbuild/host-$FIX
}

is_inside_root() { [[ $(realpath -m -- "$ROOT$1")/ == "$ROOT"/* ]]; }

require_inside_root() {
  is_inside_root "$1" || stop 1 "$ROOT$1 is a link that leads out of $ROOT." \
    "Replace the link with a relative one, or with the file itself."
}

# Sets `text` to a file's bytes, final newlines included.
load() {
  require_inside_root "$1"
  [[ -f $ROOT$1 && -r $ROOT$1 ]] || stop 1 "cannot read $ROOT$1." "Run this as root."
  (($(stat -L -c %s -- "$ROOT$1") <= MAX_BYTES)) ||
    stop 1 "$ROOT$1 is larger than the limit of $((MAX_BYTES / 1024)) KiB." "Edit it by hand."
  # `read` succeeds only if it meets a NUL byte.
  if IFS= read -r -d '' text <"$ROOT$1"; then
    stop 1 "$ROOT$1 is not plain text." "Save it as UTF-8, then run this again."
  fi
}

holds() { [[ -f $ROOT$1 ]] && cmp -s -- "$ROOT$1" <(printf %s "$2"); }

has_program() {
  [[ -n $ROOT_GIVEN ]] || { command -v "$1" >/dev/null; return; }
  [[ -e $ROOT/usr/sbin/$1 || -e $ROOT/sbin/$1 || -e $ROOT/usr/bin/$1 ]]
}

# Prints debian, rhel, suse, arch or nothing.
family() {
  local ids
  ids=$(grep -hsE '^ID(_LIKE)?=' "$ROOT/etc/os-release" "$ROOT/usr/lib/os-release" || true)
  [[ ! -e $ROOT/etc/debian_version ]] || ids+=" debian"
  [[ ! -e $ROOT/etc/redhat-release ]] || ids+=" rhel"
  [[ ! -e $ROOT/etc/arch-release ]] || ids+=" arch"
  case $ids in
    *debian* | *ubuntu*) say debian ;;
    *rhel* | *fedora* | *centos* | *rocky* | *alma* | *[eE]uler* | *anolis*) say rhel ;;
    *suse* | *sles*) say suse ;;
    *arch*) say arch ;;
  esac
}

# Prints container or wsl where this system does not own its kernel.
guest_kind() {
  [[ -z $ROOT_GIVEN ]] || return 0
  if [[ -e /.dockerenv || -e /run/.containerenv || -e /.singularity.d ]] ||
    [[ -e /run/systemd/container || -n $KUBERNETES_SERVICE_HOST ]] ||
    grep -qsE '/(docker|kubepods|lxc)[-/.]' /proc/1/cgroup; then
    say container
  elif grep -qsi microsoft /proc/sys/kernel/osrelease; then
    say wsl
  fi
}

# Says what to do instead, and ends: with a failure if a change was asked for.
not_here() {
  say "$@"
  state not-applicable "nothing can be changed from here."
  [[ $ACTION == show ]] || exit 1
  exit 0
}

make_folder() {
  [[ ! -d $ROOT$1 ]] || return 0
  make_folder "$(dirname -- "$1")"
  mkdir -- "$ROOT$1"
  made_folders+=$1$'\n'
}

# The draft keeps the old file's owner and mode, and has a name that nothing else reads.
write_file() {
  local target draft
  ! holds "$1" "$2" || return 0
  require_inside_root "$1"
  make_folder "$(dirname -- "$1")"
  target=$(realpath -m -- "$ROOT$1")
  draft=$(mktemp -- "${target%/*}/.envbuild.XXXXXX")
  if [[ -e $target ]]; then cp -a -- "$target" "$draft"; else chmod 644 -- "$draft"; fi
  if ! { printf %s "$2" >"$draft" && sync -- "$draft" && mv -f -- "$draft" "$target"; }; then
    rm -f -- "$draft"
    stop 1 "cannot write $target." "Check that its disk is writable and has room."
  fi
}

show_diff() {
  local diff
  diff=$(diff -u --label "$ROOT$1" --label "$ROOT$1" <(printf %s "$2") <(printf %s "$3") || true)
  record diff "$diff"
  say "" "$diff"
}

run_commands() {
  local line words
  for line in "$@"; do
    record command "$line"
    if [[ -n $ROOT_GIVEN || $ACTION == show ]]; then
      say "Would run: $line"
      continue
    fi
    say "Running: $line"
    read -ra words <<<"$line"
    "${words[@]}" </dev/null >&2 || stop 1 "'$line' failed, so the files are as they were." \
      "Fix what it reported above, then run this again."
  done
}

write_planned() {
  local path
  for path in "${!planned[@]}"; do write_file "$path" "${planned[$path]}"; done
}

restore_previous() {
  local path
  for path in "${!planned[@]}"; do
    if [[ -n ${previous[$path]+set} ]]; then
      write_file "$path" "${previous[$path]}"
    else
      rm -f -- "$ROOT$path"
    fi
  done
}

# The backup holds each file as it was (before/), and as this script left it (after/).
# A file that still is as an earlier run left it keeps its first backup.
back_up() {
  local path
  for path in "${!planned[@]}"; do
    if [[ -n ${previous[$path]+set} ]] && ! holds "$BACKUP/after$path" "${previous[$path]}"; then
      write_file "$BACKUP/before$path" "${previous[$path]}"
    fi
  done
  [[ -e $ROOT$BACKUP/undo ]] || write_file "$BACKUP/undo" "$(say "${undo_commands[@]}")"
  chmod 700 -- "$ROOT$BACKUP"
}

seal_backup() {
  local path
  for path in "${!planned[@]}"; do write_file "$BACKUP/after$path" "${planned[$path]}"; done
  printf %s "$made_folders" >>"$ROOT$BACKUP/folders"
}

drop_backup() {
  local folder
  rm -rf -- "${ROOT}${BACKUP:?}"
  while IFS= read -r folder; do
    if [[ -n $folder ]] && is_inside_root "$folder"; then rmdir -- "$ROOT$folder" 2>/dev/null || true; fi
  done < <(say "${BACKUP%/*}" "$made_folders" | sort -ru)
}

roll_back() {
  restore_previous
  [[ -e $ROOT$BACKUP/folders ]] || drop_backup
}

require_privilege() {
  [[ -n $ROOT_GIVEN ]] || ((EUID == 0)) || stop 1 "--$ACTION needs root." "$(how_to "$ACTION")"
  require_inside_root "$BACKUP"
}

how_to() {
  if [[ -n $ROOT_GIVEN ]]; then
    say "Run this again with --$1."
  elif [[ -z $ENVBUILD_COMMAND ]]; then
    say "Run this again as root, with --$1."
  else
    say "With root:     sudo \"\$(command -v envbuild)\" $ENVBUILD_COMMAND --$1" \
      "Without root:  envbuild $ENVBUILD_COMMAND --print >$FIX.sh, and send that to an administrator"
  fi
}

# Shows the planned change, and with --apply makes it: all of it, or none.
finish() {
  local path
  for path in "${!planned[@]}"; do
    require_inside_root "$path"
    if [[ -e $ROOT$path ]]; then load "$path"; previous[$path]=$text; fi
    show_diff "$path" "${previous[$path]}" "${planned[$path]}"
  done
  say ""
  if [[ $ACTION == show ]]; then
    run_commands "${commands[@]}"
    state not-set "not set. Nothing was changed."
    how_to apply
    return
  fi
  require_privilege
  trap roll_back EXIT
  back_up
  write_planned
  run_commands "${commands[@]}"
  write_planned # grubby rewrites the GRUB file in its own style.
  seal_backup
  trap - EXIT
  record changed yes
  state reboot-pending "set, reboot pending. Reboot when it suits you; --undo takes it back."
}

undo() {
  local copy path
  require_privilege
  if [[ ! -d $ROOT$BACKUP ]]; then
    state nothing-to-undo "nothing to undo: there is no backup in $ROOT$BACKUP."
    return
  fi
  while IFS= read -r -d '' copy; do
    path=${copy#"$ROOT$BACKUP/after"}
    require_inside_root "$path"
    load "$BACKUP/after$path"
    planned[$path]=$text
    if [[ -e $ROOT$BACKUP/before$path ]]; then
      load "$BACKUP/before$path"
      previous[$path]=$text
      ! holds "$path" "$text" || continue
    else
      [[ -e $ROOT$path ]] || continue
    fi
    holds "$path" "${planned[$path]}" || stop 1 "$ROOT$path has changed since --apply." \
      "Nothing was undone. Edit it by hand; the earlier versions are under $ROOT$BACKUP."
  done < <(find "$ROOT$BACKUP" -type f -path "*/host-$FIX/after/*" -print0)
  for path in "${!planned[@]}"; do show_diff "$path" "${planned[$path]}" "${previous[$path]}"; done
  say ""
  mapfile -t commands < <(grep -s . "$ROOT$BACKUP/undo")
  trap write_planned EXIT
  restore_previous
  run_commands "${commands[@]}"
  restore_previous
  trap - EXIT
  made_folders=$(cat -- "$ROOT$BACKUP/folders" 2>/dev/null || true)
  drop_backup
  record changed yes
  state undone "undone. The running system keeps its setting until it is rebooted."
}
