#!/bin/sh
# Moves the objects of one state into the states of the parts beside this file. Written by tfknot split.
#
#   sh split.sh           asks, then moves
#   sh split.sh --yes     asks nothing
#   sh split.sh --undo    goes back, as long as no part's state has changed since
#
# Stop it anywhere and run it again: the old state is written once, and only after every part holds its objects and
# has planned no change. No real object is changed. Set ENGINE to use another program. Give variables as you did
# before, through TF_VAR_name or TF_CLI_ARGS_plan.
set -eu

# @SETTINGS@

unset TF_WORKSPACE TF_DATA_DIR CDPATH
cd -P "$(dirname "$0")"
export TF_INPUT=0 TF_IN_AUTOMATION=1
work=$PWD/.split
backup=$work/old.tfstate.backup
copies=$work/copies
# The old state ends up with this one entry. Its provider is declared nowhere, so every plan of the old root module
# fails, in every checkout. The engines overlook a data source's provider unless the entry is deposed.
marker=this_workspace_was_split
closing_entry='{"mode":"data","type":"terraform_remote_state","name":"'$marker'",'\
'"provider":"provider[\\"terraform.io/builtin/terraform\\"].use_the_new_root_modules",'\
'"instances":[{"deposed":"00000001","schema_version":0,"attributes":{}}]}'

say() { printf '%s\n' "split.sh: $*"; }
fail() {
  say "$*" >&2
  exit 1
}
engine() { (cd "$1" && shift && "$ENGINE" "$@"); }
# Shows the output only on failure.
quietly() { "$@" >"$copies/log" 2>&1 || { cat "$copies/log" >&2 && return 1; }; }
field() { head -c 400 "$2" | tr ',' '\n' | sed -n "s/^ *\"$1\": *//p" | tr -d '"\r' | head -n 1; }
version_of() { echo "$(field lineage "$1") $(field serial "$1")"; }
with_version() { sed "1,5s/\"serial\": *[0-9]*/\"serial\": $2/; 1,5s/\"lineage\": *\"[^\"]*\"/\"lineage\": \"$1\"/"; }
has_entries() { grep -q '"instances":' "$1"; }
has_outputs() { grep -q '"value":' "$1"; }
is_closed() { grep -q "\"name\": *\"$marker\"" "$1"; }
pull() { engine "$1" state pull >"$2"; }

open_old_state() {
  quietly engine "$work/old" init -reconfigure
  [ "$old_workspace" = default ] || quietly engine "$work/old" workspace select "$old_workspace"
  pull "$work/old" "$copies/old"
}

open_part() {
  quietly engine "$folder" init || fail "$folder could not be initialised"
  if [ "$workspace" != default ]; then
    engine "$folder" workspace select "$workspace" >/dev/null 2>&1 || quietly engine "$folder" workspace new "$workspace"
  fi
  pull "$folder" "$copies/part"
}

check_unchanged() {
  [ "$(version_of "$copies/old")" = "$lineage $serial" ] ||
    fail "the state has changed since the analysis, or is another one: it was $lineage $serial, and is" \
      "$(version_of "$copies/old"). It was left as it is. Run 'sh split.sh --undo', then tfknot split again."
}

# Leaves in $copies/cut a copy of the backup without what the file $1 lists.
cut_out() {
  rm -rf "$copies/cut"
  mkdir "$copies/cut"
  cp "$backup" "$copies/cut/terraform.tfstate"
  [ ! -s "$1" ] || (cd "$copies/cut" && quietly xargs "$ENGINE" state rm -backup=discarded <"$1")
}

fill_part() {
  if has_entries "$copies/part" || has_outputs "$copies/part"; then
    [ -e "$work/$name.claimed" ] || fail "the state of $folder is already in use. Give it another backend key."
    return 0
  fi
  cut_out "$work/$name.others"
  quietly engine "$copies/cut" state list
  [ "$(grep -c . "$copies/log")" -eq "$entries" ] || fail "$folder would not get its $entries entries. Nothing was moved."
  with_version "$part_lineage" "$((serial + 1))" <"$copies/cut/terraform.tfstate" >"$copies/push"
  : >"$work/$name.claimed"
  quietly engine "$folder" state push -force "$copies/push"
}

# Whatever is not known to be harmless counts. Only an output that is named "change" comes right after a brace.
changes_objects() {
  sed -e 's/"change":{"actions":\["no-op"\]//g' -e 's/"change":{"actions":\["read"\]//g' \
    -e 's/[{}],\{0,1\}"change":{"actions"//g' "$1" | grep -q '"change":{"actions":'
}

# Later parts read this one's outputs, and only an apply stores them. It also renews the stored dependencies.
store_outputs() {
  quietly plan_part -refresh=false -out="$copies/plan" || fail "$folder cannot be planned. $still_whole"
  engine "$folder" show -json "$copies/plan" >"$copies/plan.json"
  grep -q '"format_version"' "$copies/plan.json" || fail "the plan of $folder cannot be read. $still_whole"
  if changes_objects "$copies/plan.json"; then
    cat "$copies/log" >&2
    fail "$folder would change real objects, as shown above. Are the variables those of the last apply? $still_whole"
  fi
  quietly engine "$folder" apply "$copies/plan" || fail "the outputs of $folder were not stored. $still_whole"
}

prepare_part() {
  say "giving $folder its objects"
  rm -f "$work/$name.version"
  open_part
  fill_part
  store_outputs
  pull "$folder" "$copies/part"
  version_of "$copies/part" >"$copies/version"
  mv "$copies/version" "$work/$name.version"
}

# With the very next serial, the engine refuses the push if anyone has written the state meanwhile.
close_old_state() {
  say "closing the old state"
  cut_out "$work/everything"
  with_version "$lineage" "$((serial + 1))" <"$copies/cut/terraform.tfstate" |
    sed -e "s|^  \"resources\": \[\]|  \"resources\": [$closing_entry]|" \
      -e "s|^\({.*\)\"resources\":\[\]|\1\"resources\":[$closing_entry]|" >"$copies/push"
  is_closed "$copies/push" || fail "the old state holds objects that no part has. $still_whole"
  pull "$work/old" "$copies/old"
  is_half_written || check_unchanged
  : >"$work/closing"
  quietly engine "$work/old" state push "$copies/push"
}

# The local backend empties its file before it writes.
is_half_written() { [ -e "$work/closing" ] && ! has_entries "$copies/old"; }

final_plan() {
  say "planning $folder"
  [ -d "$folder/.terraform" ] || open_part
  status=0
  plan_part -detailed-exitcode || status=$?
  [ "$status" -ne 2 ] || drifted="$drifted $folder"
  [ "$status" -eq 0 ] || [ "$status" -eq 2 ] || fail "the objects have moved, but $folder cannot be planned. $way_back"
}

move() {
  still_whole="The old state is untouched. Mend this and run split.sh again, or run 'sh split.sh --undo'."
  way_back="To go back, run 'sh split.sh --undo'. The old state is kept in $backup."
  open_old_state
  if ! is_closed "$copies/old"; then
    if ! is_half_written; then
      check_unchanged
      mv "$copies/old" "$backup"
    fi
    for_each_part prepare_part
    close_old_state
  fi
  drifted=
  for_each_part final_plan
  [ -z "$drifted" ] || say "real objects differ from the state in:$drifted. Without a refresh no change was planned."
  say "done. Every plan against the old state now fails. $way_back"
}

check_part_unchanged() {
  [ -e "$work/$name.claimed" ] || return 0
  open_part
  [ ! -e "$work/$name.version" ] || [ "$(version_of "$copies/part")" = "$(cat "$work/$name.version")" ] ||
    fail "the state of $folder has changed since the split, so the backup is out of date. Nothing was undone."
}

empty_part() {
  [ -e "$work/$name.claimed" ] || return 0
  rm -f "$work/$name.version"
  open_part
  printf '{"version": 4, "terraform_version": "%s", "serial": %s, "lineage": "%s", "outputs": {}, "resources": []}\n' \
    "$(field terraform_version "$backup")" "$((serial + 2))" "$part_lineage" >"$copies/push"
  quietly engine "$folder" state push -force "$copies/push"
  rm -f "$work/$name.claimed"
}

undo() {
  open_old_state
  for_each_part check_part_unchanged
  if is_closed "$copies/old" || is_half_written; then
    [ -s "$backup" ] || fail "there is no backup in $work: undo from the folder in which the split was run."
    with_version "$lineage" "$((serial + 3))" <"$backup" >"$copies/push"
    quietly engine "$work/old" state push -force "$copies/push"
  fi
  rm -f "$work/closing"
  for_each_part empty_part
  say "undone: the old state has every object, and the parts have none. Delete the parts; an apply would create twins."
}

action=move question="Move the objects into the states of the parts?" answer=
for argument; do
  case $argument in
  --yes) answer=yes ;;
  --undo) action=undo question="Give all objects back to the old state?" ;;
  *) fail "usage: sh split.sh [--undo] [--yes]" ;;
  esac
done
command -v "$ENGINE" >/dev/null || fail "$ENGINE was not found. Set ENGINE to the program."
if [ -z "$answer" ]; then
  printf '%s' "$question Let nobody plan or apply meanwhile. Type yes: "
  read -r answer || true
  [ "$answer" = yes ] || fail "nothing was done."
fi
# The copies of the state hold its secrets.
mkdir -p "$work/old" "$copies"
trap 'rm -rf "$copies"' EXIT
chmod 700 "$work"
echo '*' >"$work/.gitignore"
write_inputs
$action
