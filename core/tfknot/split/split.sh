#!/bin/sh
# Moves the objects of one state into the states of the parts beside this file. Written by tfknot split.
#
#   sh split.sh           asks, then moves
#   sh split.sh --yes     asks nothing
#   sh split.sh --undo    goes back, as long as no part's objects have changed since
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
# Only the engine is sure to be at hand for reading JSON. Addresses, dependencies and outputs are left out, as the
# script's own apply renews them.
digest='sha256(join("", sort(flatten([for resource in state.resources : [for object in resource.instances :'\
' sha256(jsonencode([resource.type, {for name, value in object : name => value if contains(["attributes",'\
' "attributes_flat", "status", "deposed"], name)}]))] if resource.mode == "managed"]))))'
no_objects=e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855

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
  [ -e "$work/closing" ] || ! is_closed "$copies/old" ||
    fail "the old state was split from another folder. Only the split.sh there, with its .split, can go on or undo."
}

open_part() {
  quietly engine "$folder" init || fail "$folder could not be initialised"
  if [ "$workspace" != default ]; then
    engine "$folder" workspace select "$workspace" >/dev/null 2>&1 || quietly engine "$folder" workspace new "$workspace"
  fi
  pull "$folder" "$copies/part"
}

# Sets $objects to a digest of the managed objects in the state file $1, whose path starts at $copies.
read_objects() {
  objects=$no_objects
  [ -s "$copies/$1" ] || return 0
  echo "[for state in [jsondecode(file(\"$1\"))] : $digest][0]" >"$copies/expression"
  objects=$(engine "$copies" console <"$copies/expression" | sed -n 's/^"\([0-9a-f]\{64\}\)".*/\1/p')
  [ -n "$objects" ] || fail "the objects of a state could not be read, so it was left as it is."
}

# A part's claim lists the digests of what this script has put there. Anything else is somebody's work.
claim() { printf '%s\n' "$@" >"$copies/claim" && mv "$copies/claim" "$work/$name.claimed"; }
is_as_claimed() {
  read_objects part
  grep -qx "$objects" "$work/$name.claimed" || { [ ! -s "$copies/part" ] && [ ! -e "$work/closing" ]; }
}

# Replaces the state of the folder $1, last pulled to $copies/$2, with $copies/push. A copy named after $3 is kept.
force_push() {
  [ ! -s "$copies/$2" ] || cp "$copies/$2" "$work/$3.replaced-$(cksum <"$copies/$2" | cut -d ' ' -f 1).tfstate.backup"
  quietly engine "$1" state push -force "$copies/push"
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
  [ ! -e "$work/$name.claimed" ] || is_as_claimed || return 0
  cut_out "$work/$name.others"
  quietly engine "$copies/cut" state list
  [ "$(grep -c . "$copies/log")" -eq "$entries" ] || fail "$folder would not get its $entries entries. Nothing was moved."
  with_version "$part_lineage" "$((serial + 1))" <"$copies/cut/terraform.tfstate" >"$copies/push"
  read_objects push
  claim "$no_objects" "$objects"
  force_push "$folder" part "$name"
  claim "$objects"
  pull "$folder" "$copies/part"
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
  open_part
  fill_part
  before=
  ! is_as_claimed || before=$objects
  store_outputs
  # A newer provider can rewrite attributes in that apply. A part that somebody has changed is not claimed anew.
  [ -n "$before" ] || return 0
  pull "$folder" "$copies/part"
  read_objects part
  claim "$before" "$objects"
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
  ! quietly engine "$work/old" state push "$copies/push" || return 0
  pull "$work/old" "$copies/old"
  is_closed "$copies/old" || is_half_written || rm "$work/closing"
  fail "the old state could not be closed. Run split.sh again, or run 'sh split.sh --undo'."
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
  if [ ! -e "$work/$name.claimed" ]; then
    [ ! -e "$work/closing" ] || fail "$work/$name.claimed is gone, so a change to $folder would not show. $not_undone"
    return 0
  fi
  open_part
  is_as_claimed ||
    fail "the objects of $folder have changed since it got them, and the old state would not know of that." \
      "$not_undone Keep the parts: 'sh split.sh' finishes the split."
}

empty_part() {
  [ -e "$work/$name.claimed" ] || return 0
  check_part_unchanged
  claim "$no_objects" "$objects"
  printf '{"version": 4, "terraform_version": "%s", "serial": %s, "lineage": "%s", "outputs": {}, "resources": []}\n' \
    "$(field terraform_version "$backup")" "$((serial + 2))" "$part_lineage" >"$copies/push"
  force_push "$folder" part "$name"
  rm -f "$work/$name.claimed"
}

restore_old_state() {
  [ -s "$backup" ] || fail "the backup $backup is gone. $not_undone"
  with_version "$lineage" "$((serial + 3))" <"$backup" >"$copies/push"
  read_objects push
  restored=$objects
  pull "$work/old" "$copies/old"
  read_objects old
  [ "$objects" = "$no_objects" ] || [ "$objects" = "$restored" ] ||
    fail "the old state has been given other objects since the split, and the backup lacks them. $not_undone"
  [ "$objects" = "$restored" ] && ! is_closed "$copies/old" || force_push "$work/old" old old
  rm "$work/closing"
}

undo() {
  not_undone="Nothing was undone."
  open_old_state
  for_each_part check_part_unchanged
  [ ! -e "$work/closing" ] || restore_old_state
  not_undone="It was not emptied."
  for_each_part empty_part
  say "undone: the old state has every object, and the parts have given theirs up. Delete the parts; an apply would" \
    "create twins. $work keeps a copy of each state that was replaced."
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
