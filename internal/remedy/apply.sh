#!/bin/sh
# Written by etcdscope recover. Read summary.txt first. The plan is at the end of this file.
set -euf

usage() {
	cat <<'END'
usage: sh apply.sh [--dry-run] [--context NAME] [--other-cluster] [--create-volumes] [--empty-volumes]

It creates what is missing, never overwrites an object, and can be run again.
To change an object, edit its manifest. To leave it out, delete its manifest.

  --dry-run         only read the cluster, and say what would be done
  --context NAME    use this context of kubectl, and not the current one
  --other-cluster   go on although this is not the cluster that the objects came from
  --create-volumes  create the PersistentVolumes that are gone: their disks exist, and nothing uses them
  --empty-volumes   give a claim a new, empty volume where it cannot have its old one
END
}

dry='' context='' other_cluster='' create_volumes='' empty_volumes='' foreign='' cluster=''
step=start created=0 skipped=0 warnings=''
nl='
'
while [ $# -gt 0 ]; do
	case $1 in
	--dry-run) dry=1 ;;
	--context=?*) context=${1#*=} ;;
	--context)
		[ -n "${2-}" ] || { usage >&2 && exit 1; }
		context=$2
		shift
		;;
	--other-cluster) other_cluster=1 ;;
	--create-volumes) create_volumes=1 ;;
	--empty-volumes) empty_volumes=1 ;;
	-h | --help) usage && exit ;;
	*) usage >&2 && exit 1 ;;
	esac
	shift
done
dir=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)

# kubectl reads its list of files as CSV, which doubles a quote.
csv_dir='' rest=$dir
while [ "${rest#*\"}" != "$rest" ]; do
	csv_dir=$csv_dir${rest%%\"*}'""' rest=${rest#*\"}
done
csv_dir=$csv_dir$rest

say() { printf '%s\n' "$*"; }

# warn says what will not be as it was. The last lines repeat it.
warn() {
	say "WARNING: $*"
	warnings="$warnings$nl  $*"
}

fail() {
	printf 'apply.sh: stopped in step "%s": %s\n' "$step" "$*" >&2
	exit 1
}

begin() {
	step=$1
	say "== $step"
}

k() { kubectl ${context:+"--context=$context"} "$@"; }

# object NUMBER ID FILE [NUMBER OF ITS CRD] declares an object. Every other function takes its number.
object() { eval "id_$1=\$2 file_$1=\$3 crd_$1=\${4-} uid_$1= deleting_$1= managed_$1= detail_$1= omit_$1="; }

id='' file='' crd='' uid='' deleting='' managed='' detail='' omit=''
load() { eval "id=\$id_$1 file=\$file_$1 crd=\$crd_$1 uid=\$uid_$1 deleting=\$deleting_$1 managed=\$managed_$1 detail=\$detail_$1 omit=\$omit_$1"; }

manager=kubectl-etcdscope

# on NUMBERS ARGUMENT... runs kubectl on the manifests of these objects.
on() (
	files=
	for each in $1; do
		load "$each"
		files="$files,\"$csv_dir/$file\""
	done
	shift
	k "$@" "--filename=${files#,}"
)

# kubectl prints ID|UID|DELETING|MANAGED|DETAIL for each object. MANAGED is set if our field manager wrote it.
# DETAIL is a volume's claim, or a claim's volume.
template='{{define "one"}}{{.apiVersion}} {{.kind}} {{with .metadata}}{{with .namespace}}{{urlquery .}}/{{end}}{{urlquery .name}}|{{.uid}}|{{if .deletionTimestamp}}1{{end}}|'
template=$template'{{range .managedFields}}{{with .manager}}{{if eq . "'$manager'"}}1{{end}}{{end}}{{end}}|{{end}}'
template=$template'{{if eq .kind "PersistentVolume"}}{{with .spec.claimRef}}{{urlquery .namespace}}/{{urlquery .name}} {{with .uid}}{{urlquery .}}{{end}}{{end}}'
template=$template'{{else if eq .kind "PersistentVolumeClaim"}}{{with .spec.volumeName}}{{urlquery .}}{{end}}{{end}}{{"\n"}}{{end}}'
template=$template'{{if eq .kind "List"}}{{range .items}}{{template "one" .}}{{end}}{{else}}{{template "one" .}}{{end}}'

# record LINES NUMBER... keeps what kubectl printed of these objects.
record() {
	lines=$1
	shift
	for each; do
		eval "uid_$each= deleting_$each= managed_$each= detail_$each="
	done
	# shellcheck disable=SC2034 # eval reads them
	while IFS='|' read -r its_id its_uid its_deleting its_managed its_detail; do
		for each; do
			eval "[ \"\$id_$each\" = \"\$its_id\" ]" || continue
			eval "uid_$each=\$its_uid deleting_$each=\$its_deleting managed_$each=\$its_managed detail_$each=\$its_detail"
		done
	done <<END
$lines
END
}

# look NUMBER... asks the cluster for these objects, in one call.
look() {
	asked=
	for each; do
		load "$each"
		[ -f "$dir/$file" ] || continue
		if [ -n "$crd" ]; then
			load "$crd"
			[ -n "$uid" ] || [ ! -f "$dir/$file" ] || continue
		fi
		asked="$asked $each"
	done
	[ -n "$asked" ] || return 0
	# A kind is known to kubectl only a moment after its CRD is established.
	for pause in 1 3 ''; do
		found=$(on "$asked" get --ignore-not-found -o "go-template=$template") && break
		[ -n "$pause" ] || fail "kubectl cannot read the objects; its error is above"
		sleep "$pause"
	done
	# shellcheck disable=SC2086
	record "$found" $asked
}

# check_cluster UID compares the UID of the namespace kube-system, which no two clusters share.
check_cluster() {
	begin "check the cluster"
	command -v kubectl >/dev/null || fail "kubectl is not installed"
	# The context is fixed now, so that a change in another terminal does not move the later steps.
	[ -n "$context" ] || context=$(kubectl config current-context 2>/dev/null) || context=
	say "context: ${context:-none}"
	cluster=$(k get namespace kube-system --ignore-not-found -o 'jsonpath={.metadata.uid}') || fail "kubectl cannot read the namespace kube-system"
	if [ -z "$1" ] || [ "$cluster" != "$1" ]; then
		foreign=1
		[ -n "$1" ] || [ -n "$other_cluster" ] || fail "the source does not say which cluster it is from. Nothing was changed. Check the context, and add --other-cluster"
		[ -n "$other_cluster" ] || fail "this is not the cluster that the objects came from. Nothing was changed. Choose another with --context, or add --other-cluster"
	fi
	[ -n "$dry" ] || (umask 077 && mkdir -p "$dir/state") || fail "the folder must be writable, to keep track of what is done"
}

# need CRD OBJECT... stops if a CRD is missing that these objects need, and that the plan does not have.
need() {
	load "$1"
	[ -z "$uid" ] || [ -n "$deleting" ] || return 0
	missing="$id is missing${deleting:+, or will be when its deletion ends}"
	shift
	for each; do
		load "$each"
		[ ! -f "$dir/$file" ] || fail "$missing. Nothing was changed. Install its operator, or delete the manifests of its objects, such as $file"
	done
}

# check_volume CLAIM VOLUME NAMESPACE/NAME OLD-UID POLICY VOLUME-NAME EMPTY-MANIFEST DISK decides, before
# any change, how a claim gets its data. A volume that does not name the old claim is never touched.
check_volume() {
	eval "omit_$2=1 rebind_$1="
	load "$1"
	[ -f "$dir/$file" ] || return 0
	[ -z "$deleting" ] || fail "$id is still being deleted. Nothing was changed. Check that the policy of volume $6 is Retain, and run this again when the claim is gone"
	claim=$id claim_uid=$uid claim_volume=$detail
	load "$2"
	if [ -n "$claim_uid" ] && [ "$claim_volume" != "$6" ]; then
		warn "$claim exists WITHOUT its old volume. Neither it nor $id is touched"
	elif [ "$claim_uid" = "$4" ] && [ "$detail" = "$3 $4" ]; then
		:
	elif [ ! -f "$dir/$file" ]; then
		cannot_bind "$1" "$7" "$file is deleted"
	elif [ -n "$uid" ] && [ -z "$deleting" ]; then
		if [ "$detail" = "$3 $4" ]; then
			eval "rebind_$1=1"
			[ "$5" = Retain ] || warn "the policy of $id was $5, so check that its data is still there"
		elif [ -z "$detail" ]; then
			[ -n "$claim_uid" ] || check_reserved "$2"
		elif [ "$detail" != "$3 " ] && [ "$detail" != "$3 $claim_uid" ]; then
			cannot_bind "$1" "$7" "$id no longer names the old $claim"
		fi
	elif [ -n "$claim_uid" ]; then
		warn "$claim exists, and $id is gone"
	elif [ -z "$uid" ] && [ "$5" != unknown ] && { [ -n "$create_volumes" ] || [ "$5$foreign" = Retain ]; }; then
		find_disk "$8"
		if [ -n "$disk_user" ]; then
			cannot_bind "$1" "$7" "$id is gone, and volume $disk_user now has its disk"
		else
			eval "omit_$2="
		fi
	elif [ "$5$foreign" = Delete ]; then
		empty_claim "$1" "$7"
	elif [ -n "$deleting" ]; then
		cannot_bind "$1" "$7" "$id of $claim is still being deleted"
	else
		cannot_bind "$1" "$7" "$id of $claim is not in this cluster" "--create-volumes and "
	fi
}

# check_reserved VOLUME stops if an old volume is free. A claim that asks for an empty one could be bound to it.
check_reserved() {
	load "$1"
	[ -z "$uid" ] || [ -n "$detail$deleting" ] ||
		fail "$id names no claim, so any new claim could take its data. Nothing was changed. Set namespace and name in its spec.claimRef, to the claim that is to have it"
}

# find_disk DISK names the volume that has a CSI disk. Through two volumes, two claims would write to it.
find_disk() {
	disk_user=
	[ -n "$1" ] || return 0
	if [ -z "${disks-}" ]; then
		disks=$nl$(k get persistentvolumes -o 'go-template={{range $v := .items}}{{with .spec.csi}}{{urlquery .driver}}/{{urlquery .volumeHandle}} {{urlquery $v.metadata.name}}{{"\n"}}{{end}}{{end}}') ||
			fail "kubectl cannot list the volumes; its error is above"
	fi
	while read -r its_disk its_name; do
		[ "$its_disk" != "$1" ] || disk_user=$its_name
	done <<END
$disks
END
}

# cannot_bind CLAIM EMPTY-MANIFEST WHY [OTHER FLAGS]
cannot_bind() {
	if [ -n "$claim_uid" ]; then
		warn "$claim exists, and may not get its old volume: $3"
	elif [ -n "$empty_volumes" ]; then
		empty_claim "$1" "$2"
	else
		fail "$3. Nothing was changed. See ${4-}--empty-volumes in --help, or delete the manifest of $claim"
	fi
}

empty_claim() {
	warn "$claim gets a new, EMPTY volume, because it cannot have $id"
	eval "file_$1=\$2"
}

# rebind CLAIM VOLUME PATCH reserves a volume for the claim's name. The patch tests once more that it names the old claim.
rebind() {
	eval "[ -n \"\$rebind_$1\" ]" || return 0
	send "$2" "reserve for its claim" --type=json "--patch-file=$dir/$3"
}

# send NUMBER WHAT FLAG... patches an object.
send() {
	target=$1 what=$2
	shift 2
	load "$target"
	if [ -n "$dry" ]; then
		say "would $what: $id"
	else
		patched=$(on "$target" patch "$@" -o "go-template=$template") || fail "cannot $what: $id. Mend the cause above, and run this again"
		record "$patched" "$target"
		say "done, $what: $id"
	fi
}

# create NUMBER... creates the objects that do not exist, in one call.
create() {
	look "$@"
	new=
	for number; do
		load "$number"
		if [ -n "$omit" ]; then
			continue
		elif [ ! -f "$dir/$file" ]; then
			say "left out, its manifest is deleted: $id"
		elif [ -n "$deleting" ]; then
			fail "$id is still being deleted. Run this again when it is gone"
		elif [ -n "$uid" ]; then
			settle "$number"
		elif [ -e "$dir/state/$number.ran.$cluster" ]; then
			say "skipped, it has run and is gone: $id. To run it again, delete state/$number.ran.$cluster"
			skipped=$((skipped + 1))
		elif [ -n "$dry" ]; then
			say "would create: $id"
			created=$((created + 1))
		else
			new="$new $number"
			echo sent >"$dir/state/$number.sent"
		fi
	done
	[ -n "$new" ] || return 0
	# A failure is judged below: a controller may have been quicker.
	made=$(on "$new" create "--field-manager=$manager" --validate=warn -o "go-template=$template") || :
	# shellcheck disable=SC2086
	record "$made" $new
	refused=
	for number in $new; do
		load "$number"
		if [ -n "$uid" ]; then
			count_created "$number"
		else
			refused="$refused $number"
		fi
	done
	# shellcheck disable=SC2086
	look $refused
	for number in $refused; do
		load "$number"
		[ -n "$uid" ] || fail "cannot create $id. Mend the cause above, or $file, and run this again"
		settle "$number"
	done
}

count_created() {
	: >"$dir/state/$uid"
	: >"$dir/state/$1.sent"
	# A Job may delete itself when it has finished.
	case $id in "batch/v1 Job "* | "v1 Pod "*) : >"$dir/state/$1.ran.$cluster" ;; esac
	say "created: $id"
	created=$((created + 1))
}

# settle NUMBER takes an object that exists. It is ours if we sent it, and were cut off before the answer.
settle() {
	if [ -z "$dry" ] && [ -n "$managed" ] && [ -s "$dir/state/$1.sent" ]; then
		count_created "$1"
	else
		say "skipped, it exists: $id"
		skipped=$((skipped + 1))
	fi
}

# establish CRD... waits until the API server serves them.
establish() {
	[ -z "$dry" ] || return 0
	waiting=
	for number; do
		load "$number"
		[ -z "$uid" ] || waiting="$waiting $number"
	done
	[ -n "$waiting" ] || return 0
	# kubectl gives up at once on a CRD that has no conditions yet.
	for pause in 1 3 ''; do
		on "$waiting" wait --for=condition=Established --timeout=60s >/dev/null && break
		[ -n "$pause" ] || fail "the CRDs are not established"
		sleep "$pause"
	done
}

# pending NUMBER PART succeeds if this script created the object, now or in an earlier run, and that part is not done.
pending() {
	load "$1"
	mark=$dir/state/$uid.$2
	if [ -z "$uid" ]; then
		[ -n "$dry" ] && [ -f "$dir/$file" ]
	else
		[ -e "$dir/state/$uid" ] && [ ! -e "$mark" ]
	fi
}

finish_part() { [ -n "$dry" ] || : >"$mark"; }

# restore NUMBER PART PATCH [FLAG] puts back a part that a create does not take.
restore() {
	pending "$1" "$2" || return 0
	send "$1" "restore $2" --type=merge "--patch-file=$dir/$3" ${4+"$4"}
	load "$1"
	# The API server ignores managedFields that it cannot convert, and reports no error.
	if [ "$2" = managedFields ] && [ -n "$managed" ] && [ -z "$dry" ]; then
		warn "$id did not take its managedFields, so a server-side apply may conflict. Run this again when its conversion webhook answers"
	else
		finish_part
	fi
}

# default_account ACCOUNT NAMESPACE. A controller makes this ServiceAccount as soon as its namespace
# is there, so in a namespace that this script created, the old settings are put on it.
default_account() {
	pending "$2" account || return 0
	load "$1"
	[ -f "$dir/$file" ] || return 0
	[ -n "$uid" ] && [ -e "$dir/state/$uid" ] || send "$1" "restore settings" --type=merge "--patch-file=$dir/$file"
	finish_part
}

# link NUMBER OWNER FIELDS... gives an object its ownerReferences, with the UIDs that the owners have now.
# A reference to an owner that is missing would make the garbage collector delete the object.
link() {
	dependent=$1
	pending "$1" owners || return 0
	dependent_id=$id dependent_uid=$uid references='' complete=1
	shift
	while [ $# -gt 0 ]; do
		load "$1"
		if [ -n "$uid" ] && [ -z "$deleting" ]; then
			references="$references,{\"uid\":\"$uid\",$2}"
		elif [ -z "$dry" ]; then
			warn "$dependent_id is not linked to its owner $id, which is missing"
			complete=
		fi
		shift 2
	done
	[ -z "$references$dry" ] || send "$dependent" "link to its owners" --type=merge "--patch={\"metadata\":{\"uid\":\"$dependent_uid\",\"ownerReferences\":[${references#,}]}}"
	[ -z "$complete" ] || finish_part
}

finish() {
	[ -z "$warnings" ] || say "WARNING: NOT everything is as it was:$warnings"
	if [ -n "$dry" ]; then
		say "dry run: $created to create, $skipped skipped. Nothing was changed"
	else
		say "finished: $created created, $skipped skipped"
	fi
}
